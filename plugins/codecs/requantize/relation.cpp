#include "codecs/requantize/relation.hpp"

#include <numeric>

#include "codecs/requantize/row_order.hpp"

namespace requantize {
namespace {

/// A unit of this many F32 is the largest loan that the host allows.
constexpr std::uint64_t kMostUnitValues = 4 << 20;
/// The host refuses a unit that is larger than a chunk, and by default that is 2 MiB.
constexpr std::uint64_t kLongStrip = 1 << 19;
/// Longer rows are not kept whole.
constexpr std::uint64_t kLongestUnitRow = 1 << 16;
/// Fewer scales cost less than a reference to their source does.
constexpr std::uint64_t kFewestScaleBytes = 128;

/// The number of values at which every tensor of an offer can be cut.
class Unit {
 public:
  /// False, and no change, if that would make it too large.
  bool align(std::uint64_t values) {
    if (values > kMostUnitValues || std::lcm(values_, values) > kMostUnitValues) return false;
    values_ = std::lcm(values_, values);
    return true;
  }
  [[nodiscard]] std::uint64_t values() const { return values_; }

 private:
  std::uint64_t values_ = 1;
};

/// Scales are borrowed whole where there are few, as with one for each expert or large block.
void cut_scales(const Weight& weight, Scaling& scaling, Unit& unit) {
  if (!scaling.is_lent()) return;
  const std::uint64_t strip = weight.strip_values();
  if (strip >= std::min(weight.values, kLongStrip) || !unit.align(strip)) {
    scaling.scales = Scales::kWhole;
  }
}

void add_scale_loans(const Weight& weight, const Scaling& scaling, const Unit& unit,
                     std::vector<wm::Loan>& loans) {
  for (const wm::Loan& loan : weight.strip_loans()) {
    const bool is_cut = scaling.scales == Scales::kCut;
    loans.push_back(
        {loan.tensor, is_cut ? unit.values() / weight.strip_values() * loan.unit_bytes : 0});
  }
}

/// Nothing if a head, or what shares a row of the subject's scales, is too large.
std::optional<Unit> unit_for(const Weight& target, const Weight& source, Plan& plan) {
  const Scaling& scaling = plan.target.scaling;
  const std::uint64_t head = 2 * plan.order.half_head * plan.order.row_values;
  const std::uint64_t nest = plan.subject == Subject::kNestedScales ? plan.nest.size : 1;
  const bool needs_bands = plan.subject != Subject::kValues || scaling.scales == Scales::kOwn;
  Unit unit;
  unit.align(target.operand.type->block.block_items);
  unit.align(source.operand.type->block.block_items);
  if (head != 0 && !unit.align(head)) return std::nullopt;
  if (needs_bands && !unit.align(scaling.columns * scaling.height * nest)) return std::nullopt;
  if (plan.subject == Subject::kValues) cut_scales(target, plan.target.scaling, unit);
  cut_scales(source, plan.source.scaling, unit);
  if (target.row_values <= kLongestUnitRow && target.rows() > 1) unit.align(target.row_values);
  return unit;
}

void make_offer(const wm::Relating& relating, const Weight& target, const Weight& source,
                Plan plan) {
  const std::optional<Unit> unit = unit_for(target, source, plan);
  if (!unit) return;
  const Scaling& scaling = plan.target.scaling;
  std::vector<wm::Loan> loans{{source.tensor, source.bytes(unit->values())}};
  add_scale_loans(source, plan.source.scaling, *unit, loans);
  wm::Builder terms;
  plan.write(terms);
  if (plan.subject == Subject::kValues) {
    add_scale_loans(target, scaling, *unit, loans);
    return relating.offer({target.tensor, target.bytes(unit->values()), loans, terms.bytes()});
  }
  const std::uint64_t count =
      unit->values() / (scaling.columns * scaling.height) * scaling.across();
  if (plan.subject == Subject::kNestedScales) {
    loans.push_back({target.nest_levels, 0});
    loans.push_back({target.nest_scales, count / plan.nest.size * sizeof(float)});
  }
  relating.offer({target.scales, count * plan.item().block_bytes, loans, terms.bytes()});
}

/// Rows may have been added to one, as to a vocabulary, or it may have another shape.
bool line_up(const Weight& target, const Weight& source) {
  return target.values == source.values || target.row_values == source.row_values ||
         (target.rows() == 1 && source.rows() == 1);
}

}  // namespace

std::optional<wm::Measure> Relation::measure(const wm::Tensors& tensors, std::uint64_t tensor) {
  const std::optional<Weight> weight = recognise(tensors, tensor);
  if (!weight) return std::nullopt;
  return wm::Measure{weight->operand.type->fineness, weight->values, weight->row_values};
}

void Relation::sample(const wm::Tensors& tensors, std::uint64_t tensor, std::uint64_t first,
                      std::span<float> values) {
  const std::optional<Weight> weight = recognise(tensors, tensor);
  if (weight) return read_values(tensors, *weight, first, values);
  std::ranges::fill(values, 0.0F);
}

void Relation::relate(const wm::Relating& relating) {
  const std::optional<Weight> target = recognise(relating, relating.target());
  const std::optional<Weight> source = recognise(relating, relating.source());
  if (!target || !source || !line_up(*target, *source)) return;
  if (source->operand.scaling.scales == Scales::kOwn) return;

  Plan plan{source->operand, target->operand, find_row_order(relating, *target, *source)};
  const Scaling& scaling = plan.target.scaling;
  // `delta` codes those, and needs no floats to do so.
  if (plan.source.type == plan.target.type && plan.source.scaling == scaling &&
      plan.order.half_head == 0) {
    return;
  }
  if (scaling.is_lent() || target->nest.size != 0) {
    const wm::Tensor scales = relating.tensor(target->scales);
    const Subject subject = scaling.is_lent() ? Subject::kScales : Subject::kNestedScales;
    if (wm::item_count(scales.shape) * scales.type.block_bytes >= kFewestScaleBytes) {
      make_offer(relating, *target, *source,
                 {plan.source, plan.target, plan.order, subject, target->nest});
    }
  }
  make_offer(relating, *target, *source, plan);
}

}  // namespace requantize
