#include "pack/relations/relations.hpp"

#include <algorithm>

#include "pack/relations/debts.hpp"
#include "pack/relations/trials.hpp"

namespace weightmill {
namespace {

/// Each takes about 1 KiB of memory until the plan is made.
constexpr std::size_t kMostTargets = std::size_t{1} << 17;

std::vector<u64> largest_own_tensors(const TensorPool& pool) {
  std::vector<u64> targets;
  for (u64 tensor = 0; tensor < pool.own_count(); ++tensor) {
    if (!pool[tensor].is_copy && pool[tensor].size() >= kSmallestRelated) targets.push_back(tensor);
  }
  if (targets.size() <= kMostTargets) return targets;
  std::ranges::stable_sort(targets, std::greater(), [&](u64 one) { return pool[one].size(); });
  targets.resize(kMostTargets);
  std::ranges::sort(targets);
  return targets;
}

/// Of two bids that save nearly the same, the one whose creditors borrow nothing reads faster.
void sort_by_worth(std::vector<Bid>& bids) {
  constexpr u64 kBytesReadPerByteSaved = 1024;
  std::set<const Segment*> debtors;
  for (const Bid& bid : bids) debtors.insert(bid.target);
  for (Bid& bid : bids) {
    if (debtors.contains(bid.relation.creditors.front().tensor.segment)) {
      bid.gain -= std::min(bid.gain, bid.target->size / kBytesReadPerByteSaved);
    }
  }
  std::ranges::stable_sort(bids, std::greater(), &Bid::gain);
}

}  // namespace

Relations find_relations(const Recipe& recipe, const std::vector<Segment>& segments,
                         const std::map<u64, u64>& duplicates, const Input& input,
                         const Bases& bases, Run& run) {
  run.begin("finding relations", 0);
  const TensorPool pool(segments, duplicates, input, bases.model);
  std::vector<Inquiry> inquiries =
      find_suspects(recipe, pool, largest_own_tensors(pool), Sources::kAll, run);
  // Each chunk tries its counterpart anyway.
  std::erase_if(inquiries, [&](const Inquiry& inquiry) {
    return inquiry.suspects.size() == 1 &&
           inquiry.suspects.front().tensor == pool.counterpart(inquiry.target);
  });
  std::vector<Bid> bids = try_suspects(recipe, pool, inquiries, run);
  sort_by_worth(bids);

  Relations relations;
  Debts debts(recipe.depth, input, bases);
  for (Bid& bid : bids) {
    if (relations.by_target.contains(bid.target) || !debts.admit(*bid.target, bid.relation)) {
      continue;
    }
    for (const Relation::Creditor& creditor : bid.relation.creditors) {
      if (creditor.tensor.segment != nullptr) relations.creditors.insert(creditor.tensor.segment);
    }
    relations.by_target.emplace(bid.target, std::move(bid.relation));
  }
  for (const Segment& segment : segments) {
    if (bases.members.empty() || segment.tensor == nullptr) continue;
    const auto theirs =
        bases.model->counterpart(*segment.tensor, input.catalog.files[segment.file].path);
    if (theirs && !debts.allows_base(segment, *theirs)) relations.without_base.insert(&segment);
  }
  return relations;
}

std::map<const Segment*, u64> depths_of(const Relations& relations) {
  std::map<const Segment*, u64> depths;
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const auto& [target, relation] : relations.by_target) {
      for (const Segment* lender : relation.lenders()) {
        const u64 depth = depths[lender] + 1;
        has_changed = has_changed || depth > depths[target];
        depths[target] = std::max(depths[target], depth);
      }
    }
  }
  return depths;
}

}  // namespace weightmill
