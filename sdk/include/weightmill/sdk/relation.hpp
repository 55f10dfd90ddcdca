// Relations, since 1.1. See relation.h. A relation is a class with
//
//   static std::optional<wm::Measure> measure(const wm::Tensors&, std::uint64_t tensor);
//   static void sample(const wm::Tensors&, std::uint64_t tensor, std::uint64_t first,
//                      std::span<float> values);
//   static void relate(const wm::Relating&);
#pragma once

#include <weightmill/relation.h>
#include <weightmill/sdk/catalog.hpp>

#include <optional>

namespace wm {

/// See wm_tensors.
class Tensors : public Call {
 public:
  Tensors(wm_call* call, const wm_tensors* tensors) : Call(call), tensors_(tensors) {}

  /// It stays valid for the whole call.
  [[nodiscard]] Tensor tensor(std::uint64_t index) const {
    auto raw = detail::sized_struct<wm_tensor>();
    detail::check(tensors_->tensor(call(), index, &raw));
    return from_abi(raw);
  }
  [[nodiscard]] std::optional<std::uint64_t> sibling(std::uint64_t tensor,
                                                     std::string_view name) const {
    std::uint64_t found = 0;
    const wm_status status = tensors_->sibling(call(), tensor, to_abi(name), &found);
    if (status == WM_DECLINED) return std::nullopt;
    detail::check(status);
    return found;
  }
  void read(std::uint64_t tensor, std::uint64_t offset, Buffer into) const {
    detail::check(tensors_->read(call(), tensor, offset, to_abi(into)));
  }

 private:
  const wm_tensors* tensors_;
};

/// See wm_measure.
struct Measure {
  std::uint32_t fineness = 0;
  std::uint64_t values = 0;
  std::uint64_t row_values = 0;
};

using Loan = wm_loan;

/// See wm_offer.
struct Offer {
  std::uint64_t tensor = 0;
  std::uint64_t unit_bytes = 0;
  std::span<const Loan> loans = {};
  Bytes terms = {};
};

class Relating : public Tensors {
 public:
  Relating(wm_call* call, const wm_relating* relating)
      : Tensors(call, relating->tensors), relating_(relating) {}

  [[nodiscard]] std::uint64_t target() const { return relating_->target; }
  [[nodiscard]] std::uint64_t source() const { return relating_->source; }
  void offer(const Offer& offer) const {
    const wm_offer raw{sizeof(wm_offer),   static_cast<std::uint32_t>(offer.loans.size()),
                       offer.tensor,       offer.unit_bytes,
                       offer.loans.data(), to_abi(offer.terms)};
    detail::check(relating_->offer(call(), &raw));
  }

 private:
  const wm_relating* relating_;
};

namespace detail {

template <class Relation>
wm_relation relation_table() {
  auto table = sized_struct<wm_relation>();
  table.measure = [](wm_call* call, const wm_tensors* raw, std::uint64_t tensor, wm_measure* out) {
    return guard(call, [&] {
      const std::optional<Measure> found = Relation::measure(Tensors(call, raw), tensor);
      if (found) *out = {out->struct_size, found->fineness, found->values, found->row_values};
      return found.has_value();
    });
  };
  table.sample = [](wm_call* call, const wm_tensors* raw, std::uint64_t tensor, std::uint64_t first,
                    float* values, std::uint64_t count) {
    return guard_void(call, [&] {
      return Relation::sample(Tensors(call, raw), tensor, first, std::span(values, count));
    });
  };
  table.relate = [](wm_call* call, const wm_relating* raw) {
    return guard_void(call, [&] { return Relation::relate(Relating(call, raw)); });
  };
  return table;
}

}  // namespace detail
}  // namespace wm
