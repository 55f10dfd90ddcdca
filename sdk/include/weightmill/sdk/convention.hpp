// Conventions, since 1.1. A convention is a class with
//
//   static void arrange(wm::Arranging&);
#pragma once

#include <weightmill/sdk/catalog.hpp>

namespace wm {

/// See wm_arranging.
class Arranging : public Call {
 public:
  Arranging(wm_call* call, const wm_arranging* arranging) : Call(call), arranging_(arranging) {}

  [[nodiscard]] Catalog catalog() const { return {call(), arranging_->catalog}; }
  [[nodiscard]] std::string_view root() const { return from_abi(arranging_->root); }
  [[nodiscard]] std::uint64_t leader(std::uint64_t file) const {
    std::uint64_t found = 0;
    detail::check(arranging_->leader(call(), file, &found));
    return found;
  }

  void join(std::uint64_t file, std::uint64_t member) const {
    detail::check(arranging_->join(call(), file, member));
  }
  void miss(std::uint64_t file, std::string_view name) const {
    detail::check(arranging_->miss(call(), file, to_abi(name)));
  }
  void rank(std::uint64_t file, std::uint32_t value) const {
    detail::check(arranging_->rank(call(), file, value));
  }
  void pass_over(std::uint64_t file, const char* cause) const {
    detail::check(arranging_->pass_over(call(), file, cause));
  }
  void excuse(std::uint64_t file) const { detail::check(arranging_->excuse(call(), file)); }

 private:
  const wm_arranging* arranging_;
};

namespace detail {

template <class Convention>
wm_convention convention_table() {
  auto table = sized_struct<wm_convention>();
  table.arrange = [](wm_call* call, const wm_arranging* raw) {
    Arranging arranging(call, raw);
    return guard_void(call, [&] { return Convention::arrange(arranging); });
  };
  return table;
}

}  // namespace detail
}  // namespace wm
