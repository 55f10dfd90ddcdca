#include "pack/relations/kin.hpp"

#include <algorithm>

namespace weightmill {
namespace {

// Tuned: more gain little, and each is decoded for every read.
constexpr std::size_t kMostKin = 6;

/// Tensors of one size that are linked as close twins, in the input's order.
using Clan = std::set<const Segment*>;

std::map<const Segment*, Clan> clans_of(const Relations& relations, u64 largest) {
  const auto twin_of = [&](const Segment* segment) -> const Segment* {
    const auto found = relations.by_target.find(segment);
    if (found == relations.by_target.end() || !found->second.is_close_twin) return nullptr;
    const Segment* twin = found->second.creditors.front().tensor.segment;
    return twin != nullptr && twin->size == segment->size ? twin : nullptr;
  };
  std::map<const Segment*, Clan> by_root;
  for (const auto& entry : relations.by_target) {
    const Segment* root = entry.first;
    if (root->size > largest) continue;
    while (twin_of(root) != nullptr) root = twin_of(root);
    if (root != entry.first) by_root[root].insert({root, entry.first});
  }
  return by_root;
}

}  // namespace

void add_kin(const Recipe& recipe, const Catalog& catalog, Relations& relations) {
  std::vector<u64> file_starts{0};
  for (const FileEntry& file : catalog.files) file_starts.push_back(file_starts.back() + file.size);
  const auto place_of = [&](const Segment* one) { return file_starts[one->file] + one->offset; };
  std::map<const Segment*, u64> depths = depths_of(relations);

  // A read decodes all the kin for each chunk, so a tensor must be well within one.
  const u64 largest = std::min({recipe.window, recipe.chunk_size, recipe.pattern_chunk_size}) / 2;
  for (const auto& entry : clans_of(relations, largest)) {
    std::vector<const Segment*> kin;
    for (const Segment* member : entry.second) {
      const Segment* first = kin.empty() ? member : kin.front();
      // A link of the depth is left over, for a later archive of the family.
      if (kin.size() < kMostKin && depths[member] + 2 <= recipe.depth &&
          place_of(member) + member->size - place_of(first) <= recipe.window) {
        kin.push_back(member);
      }
    }
    // Only a tensor that lends to none gets kin, so no loan leads back to it.
    for (const Segment* member : entry.second) {
      if (kin.size() > 1 && !relations.creditors.contains(member) &&
          std::ranges::count(kin, member) == 0) {
        relations.by_target.at(member).kin = kin;
      }
    }
  }
}

}  // namespace weightmill
