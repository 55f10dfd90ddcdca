#include "pack/cuts.hpp"

#include <algorithm>
#include <numeric>

#include "base/limits.hpp"

namespace weightmill {
namespace {

u64 divide_up(u64 a, u64 b) { return (a + b - 1) / b; }

class Cutter {
 public:
  Cutter(Plan& plan, const Recipe& recipe)
      : plan_(plan), chunk_size_(recipe.chunk_size), pattern_size_(recipe.pattern_chunk_size) {
    for (Span& span : plan.spans) {
      if (span.row_bytes > longest_for(span)) span.row_bytes = 0;
      if (span.stands_alone) linked_[span.segments.data()] = {&span, own_unit(span)};
    }
    for (const auto& [segment, relation] : plan.relations.by_target) {
      const Relation::Creditor& first = relation.creditors.front();
      if (first.tensor.segment == nullptr || first.unit_bytes == 0) continue;
      Linked& creditor = linked_.at(first.tensor.segment);
      creditor.unit = common_unit(creditor.unit, first.unit_bytes);
    }
  }

  void cut(Span& span) {
    const u64 size = span.stands_alone ? size_for(linked_.at(span.segments.data()))
                                       : even_size(span, own_unit(span), longest_for(span));
    if (span.row_bytes != 0 && size < span.size() && size % span.row_bytes != 0) span.row_bytes = 0;
    check_chunk_count(plan_.chunks.size() + divide_up(span.size(), size));
    for (u64 done = 0; done < span.size(); done += size) {
      plan_.chunks.push_back({&span, span.offset() + done, std::min(size, span.size() - done)});
    }
    Layout& layout = plan_.layout;
    const u64 largest = std::min(size, span.size());
    layout.largest_chunk = std::max(layout.largest_chunk, largest);
    if (span.relation == nullptr) return;
    const u64 loan = span.relation->loan_bytes(divide_up(largest, span.relation->unit_bytes)) +
                     span.relation->kin.size() * span.size();
    if (loan > largest) layout.largest_loan = std::max(layout.largest_loan, loan);
  }

 private:
  struct Linked {
    const Span* span;
    u64 unit;
    u64 size = 0;
  };

  [[nodiscard]] u64 longest_for(const Span& span) const {
    return span.has_pattern ? pattern_size_ : chunk_size_;
  }

  /// The last of its first creditors in this input, with which it is cut in step.
  [[nodiscard]] const Span& root_of(const Span& span) const {
    const Segment* creditor =
        span.relation != nullptr ? span.relation->creditors.front().tensor.segment : nullptr;
    return creditor != nullptr ? root_of(*linked_.at(creditor).span) : span;
  }

  /// `first`, unless a multiple of both fits a chunk.
  [[nodiscard]] u64 common_unit(u64 first, u64 second) const {
    const bool fits = second <= chunk_size_ && std::lcm(first, second) <= chunk_size_;
    return fits ? std::lcm(first, second) : first;
  }

  [[nodiscard]] u64 own_unit(const Span& span) const {
    const u64 natural = span.row_bytes != 0 ? span.row_bytes : span.type.block_bytes;
    return span.relation != nullptr ? common_unit(span.relation->unit_bytes, natural) : natural;
  }

  static u64 even_size(const Span& span, u64 unit, u64 most) {
    const u64 units = divide_up(span.size(), unit);
    return divide_up(units, divide_up(units, std::max<u64>(1, most / unit))) * unit;
  }

  u64 size_for(Linked& linked) {
    if (linked.size != 0) return linked.size;
    const Relation* relation = linked.span->relation;
    if (relation == nullptr) {
      return linked.size = even_size(*linked.span, linked.unit, longest_for(*linked.span));
    }
    const auto& [tensor, unit] = relation->creditors.front();
    const u64 theirs = tensor.segment != nullptr
                           ? size_for(linked_.at(tensor.segment))
                           : plan_.base->tensors().run_length(tensor.in_base, 0, 0);
    const u64 units = relation->units_within(longest_for(root_of(*linked.span)));
    const u64 in_step = unit != 0 && theirs % unit == 0 ? theirs / unit : 0;
    if (in_step > units / 2 && in_step <= units &&
        in_step * relation->unit_bytes % linked.unit == 0) {
      return linked.size = in_step * relation->unit_bytes;
    }
    // The unit that a row or a debtor asks for could borrow too much.
    const u64 most = units * relation->unit_bytes;
    return linked.size = even_size(*linked.span,
                                   linked.unit <= most ? linked.unit : relation->unit_bytes, most);
  }

  Plan& plan_;
  u64 chunk_size_;
  u64 pattern_size_;
  std::map<const Segment*, Linked> linked_;
};

}  // namespace

void check_chunk_count(u64 count) {
  if (count <= limits::kChunks) return;
  fail(WM_USAGE, "the input is past the limit of ", limits::kChunks,
       " chunks; raise the recipe's chunk_size, or write volumes");
}

void cut_into_chunks(Plan& plan, const Recipe& recipe) {
  plan.chunks.clear();
  plan.layout.largest_chunk = plan.layout.largest_loan = 0;
  Cutter cutter(plan, recipe);
  for (Span& span : plan.spans) cutter.cut(span);
}

}  // namespace weightmill
