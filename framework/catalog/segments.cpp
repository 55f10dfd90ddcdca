#include "catalog/segments.hpp"

#include <algorithm>
#include <tuple>

namespace weightmill {

std::vector<Segment> segments_of(const Catalog& catalog) {
  std::vector<Segment> claims;
  claims.reserve(catalog.tensors.size());
  for (const TensorEntry& tensor : catalog.tensors) {
    for (const wm::Part& part : tensor.parts) {
      claims.push_back({tensor.file, part.offset, part.size, &tensor, &part});
    }
  }
  // Of overlapping parts the earliest, then the longest, keeps the bytes.
  std::stable_sort(claims.begin(), claims.end(), [](const Segment& a, const Segment& b) {
    return std::tie(a.file, a.offset, b.size) < std::tie(b.file, b.offset, a.size);
  });

  std::vector<Segment> segments;
  segments.reserve(claims.size() + 2 * catalog.files.size());
  auto claim = claims.begin();
  for (u64 file = 0; file < catalog.files.size(); ++file) {
    u64 covered = 0;
    const auto cover = [&](u64 end, const TensorEntry* tensor, const wm::Part* part) {
      if (end <= covered) return;
      segments.push_back({file, covered, end - covered, tensor, part});
      covered = end;
    };
    for (; claim != claims.end() && claim->file == file; ++claim) {
      const u64 block = claim->part->type.block_bytes;
      const u64 end = claim->offset + claim->size / block * block;
      const u64 taken = covered > claim->offset ? covered - claim->offset : 0;
      const u64 start = claim->offset + (taken + block - 1) / block * block;
      if (start >= end) continue;
      cover(start, nullptr, nullptr);
      cover(end, claim->tensor, claim->part);
    }
    cover(catalog.files[file].size, nullptr, nullptr);
  }
  return segments;
}

}  // namespace weightmill
