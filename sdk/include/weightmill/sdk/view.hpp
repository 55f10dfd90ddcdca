// Views. A view is a class with
//
//   static wm::ViewPlan plan(const wm::Call&, const wm::Tensor&);
//   static void compute(wm::Computing&);                           optional
//   static void plan_model(wm::Planning&);                         since 1.1; plan is then optional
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

  // The rest is for a derived tensor, since 1.1.
  [[nodiscard]] Bytes header() const {
    detail::require_1_1(call());
    return from_abi(computing_->header);
  }
  [[nodiscard]] std::uint64_t input_count() const {
    detail::require_1_1(call());
    return computing_->input_count;
  }
  [[nodiscard]] Tensor input(std::uint64_t index) const {
    if (index >= input_count()) fail(WM_FAULT, "it asked for an input that it did not plan");
    return from_abi(*computing_->inputs[index]);
  }
  /// Into scratch memory.
  [[nodiscard]] Buffer read_input(std::uint64_t input, std::uint64_t part, std::uint64_t offset,
                                  std::uint64_t size) const {
    detail::require_1_1(call());
    const Buffer into = scratch(size);
    detail::check(computing_->read_input(call(), input, part, offset, to_abi(into)));
    return into;
  }

 private:
  const wm_computing* computing_;
};

/// See wm_derivation.
struct Derivation {
  std::string_view name = {};
  Type type = kBytes;
  std::span<const std::uint64_t> shape = {};
  std::span<const std::uint64_t> inputs = {};
  Bytes header = {};
};

/// See wm_planning.
class Planning : public Call {
 public:
  Planning(wm_call* call, const wm_planning* planning) : Call(call), planning_(planning) {}

  [[nodiscard]] Catalog catalog() const { return {call(), planning_->catalog}; }
  void read(std::uint64_t tensor, std::uint64_t part, std::uint64_t offset, Buffer into) const {
    detail::check(planning_->read(call(), tensor, part, offset, to_abi(into)));
  }

  void rename(std::uint64_t tensor, std::string_view name) const {
    detail::check(planning_->rename(call(), tensor, to_abi(name)));
  }
  void drop(std::uint64_t tensor) const { detail::check(planning_->drop(call(), tensor)); }
  void derive(const Derivation& derivation) const {
    const wm_derivation raw{
        sizeof(wm_derivation),    static_cast<std::uint32_t>(derivation.shape.size()),
        to_abi(derivation.name),  derivation.type,
        derivation.shape.data(),  derivation.inputs.data(),
        derivation.inputs.size(), to_abi(derivation.header)};
    detail::check(planning_->derive(call(), &raw));
  }
  void refuse(std::uint64_t tensor, const std::string& cause) const {
    detail::check(planning_->refuse(call(), tensor, cause.c_str()));
  }

 private:
  const wm_planning* planning_;
};

namespace detail {

template <class View>
wm_view view_table() {
  auto table = sized_struct<wm_view>();
  constexpr bool kPlansModel = requires(Planning & planning) { View::plan_model(planning); };
  if constexpr (kPlansModel) {
    table.plan_model = [](wm_call* call, const wm_planning* raw) {
      Planning planning(call, raw);
      return guard_void(call, [&] { return View::plan_model(planning); });
    };
  }
  if constexpr (!kPlansModel || requires { &View::plan; }) {
    table.plan = [](wm_call* call, const wm_tensor* tensor, wm_view_plan* out) {
      return guard(call, [&] {
        if constexpr (kPlansModel) require_1_1(call);  // Or half of the view would run.
        const ViewPlan plan = View::plan(Call(call), from_abi(*tensor));
        out->action = plan.action;
        out->type = plan.type;
      });
    };
  }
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
