// Finds the relations of a pack: suspects by name and sketch, a trial of each, and then the best
// that the recipe's depth allows. docs/relations.md explains it.
#pragma once

#include "pack/bases.hpp"
#include "pack/relations/relation.hpp"

namespace weightmill {

struct Relations {
  std::map<const Segment*, Relation> by_target;
  std::set<const Segment*> creditors;
  /// These would end up too deep if they borrowed their counterparts in the base.
  std::set<const Segment*> without_base;
};

/// Smaller tensors cannot pay for a reference.
inline constexpr u64 kSmallestRelated = kKiB;

/// `duplicates` are as find_duplicates() gives them.
Relations find_relations(const Recipe& recipe, const std::vector<Segment>& segments,
                         const std::map<u64, u64>& duplicates, const Input& input,
                         const Bases& bases, Run& run);

/// For each tensor, how many relations of this input stand one behind another below it.
std::map<const Segment*, u64> depths_of(const Relations& relations);

}  // namespace weightmill
