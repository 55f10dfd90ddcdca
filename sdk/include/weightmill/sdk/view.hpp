// Views. A view is a class with
//
//   static wm::ViewPlan plan(const wm::Call&, const wm::Tensor&);
//   static void compute(wm::Computing&);                           optional
#pragma once

#include <weightmill/sdk/catalog.hpp>

namespace wm {

struct ViewPlan {
  std::uint32_t action = WM_VIEW_KEEP;
  Type type = kBytes;  ///< Of a computed tensor. Its name must be constant.
};

/// See wm_computing.
class Computing : public Call {
 public:
  Computing(wm_call* call, const wm_computing* computing) : Call(call), computing_(computing) {}

  [[nodiscard]] Tensor tensor() const { return from_abi(*computing_->tensor); }
  [[nodiscard]] std::uint64_t first_item() const { return computing_->first_item; }
  [[nodiscard]] Buffer output() const { return from_abi(computing_->output); }

  /// Reads from a part of the input.
  void read(std::uint64_t part, std::uint64_t offset, Buffer into) const {
    detail::check(computing_->read(call(), part, offset, to_abi(into)));
  }
  /// The same, into scratch memory.
  [[nodiscard]] Buffer read(std::uint64_t part, std::uint64_t offset, std::uint64_t size) const {
    const Buffer into = scratch(size);
    read(part, offset, into);
    return into;
  }

 private:
  const wm_computing* computing_;
};

namespace detail {

template <class View>
wm_view view_table() {
  auto table = sized_struct<wm_view>();
  table.plan = [](wm_call* call, const wm_tensor* tensor, wm_view_plan* out) {
    return guard(call, [&] {
      const ViewPlan plan = View::plan(Call(call), from_abi(*tensor));
      out->action = plan.action;
      out->type = plan.type;
    });
  };
  if constexpr (requires { &View::compute; }) {
    table.compute = [](wm_call* call, const wm_computing* raw) {
      Computing computing(call, raw);
      return guard_void(call, [&] { return View::compute(computing); });
    };
  }
  return table;
}

}  // namespace detail
}  // namespace wm
