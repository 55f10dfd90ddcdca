#include "pack/plan.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "pack/cuts.hpp"
#include "pack/dedup.hpp"
#include "pack/relations/kin.hpp"
#include "pack/repeats.hpp"
#include "pack/stream_check.hpp"

namespace weightmill {
namespace {

// Small neighbours of one type and rule share a chunk. A shared chunk stays small, because
// reading any tensor in it decodes all of it.
constexpr u64 kSmallSegment = 16 * kKiB;
constexpr u64 kSharedChunk = 256 * kKiB;
// A long run of crumbs of mixed types would cost more in records than types can save.
constexpr u64 kCrumb = 512;
constexpr std::size_t kLongRunOfCrumbs = 32;

bool matches_type(const Match& match, const Type& type) {
  return match.types.empty() || matches_any(match.types, lower_case(type.name));
}

bool matches_place(const Match& match, const Segment& segment, const Catalog& catalog) {
  return segment.size >= match.min_size && segment.size <= match.max_size &&
         (match.tensors.empty() ||
          (segment.tensor && matches_any(match.tensors, segment.tensor->name))) &&
         (match.files.empty() || matches_any(match.files, catalog.files[segment.file].path));
}

/// Finds rules, and remembers the types that each has met.
class RuleFinder {
 public:
  RuleFinder(const Recipe& recipe, const Catalog& catalog) : recipe_(recipe), catalog_(catalog) {}

  const Rule* find(const Segment& segment) {
    const Type type = segment.type();
    auto [known, is_new] = by_type_.try_emplace(type.name);
    for (auto rule = recipe_.rules.begin(); is_new && rule != recipe_.rules.end(); ++rule) {
      if (matches_type(rule->match, type)) known->second.push_back(&*rule);
    }
    const Rule* winner = nullptr;
    for (const Rule* rule : known->second) {
      if ((winner && !rule->trial) || !matches_place(rule->match, segment, catalog_)) continue;
      met_[rule].emplace(type.name, type);
      if (!rule->trial) winner = rule;
    }
    return winner;
  }

  void check_rules(Run& run) {
    const Host::Lease workspace(run.host);
    for (const Rule& rule : recipe_.rules) {
      std::vector<Type> types;
      for (const auto& type : met_[&rule]) types.push_back(type.second);
      check_streams(rule.steps, types, workspace->coder);
      if (types.empty() && !recipe_.bundled) {
        run.host.notes.add(cat("warning: ", rule.origin, ": this rule matched nothing"));
      }
    }
  }

 private:
  const Recipe& recipe_;
  const Catalog& catalog_;
  std::map<const char*, std::vector<const Rule*>> by_type_;  // The catalog interns type names.
  std::map<const Rule*, std::map<std::string_view, Type>> met_;
};

/// Adds `next` to `span`, which it follows.
void absorb(Span& span, const Span& next) {
  span.segments = {span.segments.data(), span.segments.size() + next.segments.size()};
  if (span.row_bytes != next.row_bytes) span.row_bytes = 0;
}

std::vector<Span> join_small(const std::vector<Span>& spans, u64 most) {
  std::vector<Span> joined;
  for (const Span& next : spans) {
    Span* last = joined.empty() ? nullptr : &joined.back();
    if (last && last->file() == next.file() && last->is_copy == next.is_copy &&
        !last->stands_alone && !next.stands_alone && last->rule == next.rule &&
        last->type.name == next.type.name && last->type.block_bytes == next.type.block_bytes &&
        last->segments.back().size < kSmallSegment && next.size() < kSmallSegment &&
        last->size() + next.size() <= most) {
      absorb(*last, next);
    } else {
      joined.push_back(next);
    }
  }
  return joined;
}

std::vector<Span> join_crumbs(const std::vector<Span>& spans, u64 most, RuleFinder& rules) {
  std::vector<Span> joined;
  for (auto first = spans.begin(); first != spans.end();) {
    const auto end = std::find_if(first, spans.end(), [&](const Span& span) {
      return span.size() >= kCrumb || span.is_copy || span.stands_alone ||
             span.file() != first->file() || span.offset() + span.size() - first->offset() > most;
    });
    if (static_cast<std::size_t>(end - first) < kLongRunOfCrumbs) {
      joined.push_back(*first++);
      continue;
    }
    Span& plain = joined.emplace_back(Span{first->segments, wm::kBytes, 0, nullptr, false});
    while (++first != end) absorb(plain, *first);
    plain.rule = rules.find({plain.file(), plain.offset(), plain.size(), nullptr, nullptr});
  }
  return joined;
}

void add_copy(const Segment& segment, const Segment& source, std::vector<Copy>& copies) {
  if (!copies.empty()) {
    Copy& last = copies.back();
    if (last.holds.index == segment.file && last.holds.offset + last.holds.size == segment.offset &&
        last.source_file == source.file && last.source_offset + last.holds.size == source.offset) {
      last.holds.size += segment.size;
      return;
    }
  }
  copies.push_back({{segment.file, 0, segment.offset, segment.size}, source.file, source.offset});
}

void add_relations(Plan& plan) {
  const auto span_of = [&](const Segment* segment) -> Span& {
    return plan.spans[segment - plan.segments.data()];
  };
  for (const Segment* creditor : plan.relations.creditors) span_of(creditor).stands_alone = true;
  for (const auto& [segment, relation] : plan.relations.by_target) {
    span_of(segment).relation = &relation;
    span_of(segment).stands_alone = true;
    Reference reference{{segment->file, 0, segment->offset, segment->size}, {}};
    for (const Segment* own : relation.lenders()) {
      if (own != nullptr) reference.lenders.push_back({own->file, 0, own->offset, own->size});
    }
    if (!reference.lenders.empty()) plan.layout.references.push_back(std::move(reference));
  }
}

}  // namespace

std::vector<const PlannedChunk*> Plan::free_chunks() const {
  std::vector<const PlannedChunk*> found;
  for (const PlannedChunk& chunk : chunks) {
    if (!chunk.span->is_copy && chunk.span->relation == nullptr) found.push_back(&chunk);
  }
  return found;
}

bool Plan::lends_repeats() const {
  return !repeats.empty() || std::ranges::any_of(relations.by_target, [](const auto& entry) {
    return !entry.second.kin.empty();
  });
}

const Rule* rule_for(const Recipe& recipe, const Segment& segment, const Catalog& catalog) {
  const auto found = std::ranges::find_if(recipe.rules, [&](const Rule& rule) {
    return !rule.trial && matches(rule.match, segment, catalog);
  });
  return found != recipe.rules.end() ? &*found : nullptr;
}

bool matches(const Match& match, const Segment& segment, const Catalog& catalog) {
  return matches_type(match, segment.type()) && matches_place(match, segment, catalog);
}

Plan make_plan(const Recipe& recipe, const Input& input, const Bases& bases, Run& run) {
  check_chunk_count(input.catalog.total_bytes() / recipe.chunk_size);
  Plan plan;
  plan.segments = segments_of(input.catalog);
  RuleFinder rules(recipe, input.catalog);
  plan.spans.reserve(plan.segments.size());
  for (const Segment& segment : plan.segments) {
    plan.spans.push_back(
        {{&segment, 1}, segment.type(), segment.row_bytes(), rules.find(segment), false});
  }
  rules.check_rules(run);

  std::map<u64, u64> duplicates;
  if (recipe.dedup) duplicates = find_duplicates(plan.segments, input, run);
  for (const auto& [copy, source] : duplicates) {
    plan.spans[copy].is_copy = true;
    add_copy(plan.segments[copy], plan.segments[source], plan.layout.copies);
  }
  plan.base = bases.model;
  plan.layout.bases = bases.members;
  // With a base, any chunk may turn out to borrow, and its depth is not known here.
  const bool may_lend = recipe.depth != 0 && bases.model == nullptr && !bases.keeps_depths &&
                        std::ranges::any_of(recipe.rules, [](const Rule& rule) {
                          return borrows(rule.steps, kEarlierStream);
                        });
  if (recipe.depth != 0) {
    plan.relations = find_relations(recipe, plan.segments, duplicates, input, bases, run);
    if (may_lend) add_kin(recipe, input.catalog, plan.relations);
    add_relations(plan);
  }
  const u64 most = std::min(kSharedChunk, recipe.chunk_size);
  plan.spans = join_small(plan.spans, most);
  plan.spans = join_crumbs(plan.spans, most, rules);
  cut_into_chunks(plan, recipe);
  if (recipe.window != 0) find_repeats(recipe, input, may_lend, plan, run);
  return plan;
}

}  // namespace weightmill
