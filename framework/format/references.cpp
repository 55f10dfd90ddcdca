#include "format/references.hpp"

#include <algorithm>

#include "base/limits.hpp"

namespace weightmill {
namespace {

Range read_range(wm::Cursor& in, const Catalog& catalog, u64 file, u64 start) {
  if (file >= catalog.files.size()) damaged("a reference names a file that is not there");
  const u64 room = catalog.files[file].size - start;
  const u64 gap = in.varint(room, "a reference's offset");
  const u64 size = in.varint(room - gap, "a reference's size");
  if (size == 0) damaged("a reference is empty");
  return {file, 0, start + gap, size};
}

/// `ranges` are in order and apart.
bool overlaps_any(const Range& range, const std::vector<Range>& ranges) {
  const auto first = std::ranges::partition_point(ranges, [&](const Range& other) {
    return std::pair(other.index, other.offset + other.size) <=
           std::pair(range.index, range.offset);
  });
  return first != ranges.end() && first->index == range.index &&
         first->offset < range.offset + range.size;
}

bool borrows_from_any(const Reference& reference, const std::vector<Range>& ranges) {
  return std::ranges::any_of(reference.lenders,
                             [&](const Range& lender) { return overlaps_any(lender, ranges); });
}

// Each round keeps the references that borrow from one that the last round kept. Those on a cycle
// stay for ever.
u64 depth_of(const std::vector<Reference>& references) {
  std::vector<const Reference*> kept;
  kept.reserve(references.size());
  for (const Reference& reference : references) kept.push_back(&reference);
  u64 depth = 0;
  for (; !kept.empty(); ++depth) {
    if (depth == limits::kReferenceDepth) {
      damaged("its references make a cycle, or are deeper than the limit of ", depth);
    }
    std::vector<Range> held;
    held.reserve(kept.size());
    for (const Reference* reference : kept) held.push_back(reference->holds);
    std::erase_if(kept, [&](const Reference* one) { return !borrows_from_any(*one, held); });
  }
  return depth;
}

}  // namespace

bool lies_within(const Range& inner, const Range& outer) {
  return inner.index == outer.index && inner.offset >= outer.offset && inner.size <= outer.size &&
         inner.offset - outer.offset <= outer.size - inner.size;
}

void write_references(const std::vector<Reference>& references, wm::Builder& out) {
  check_limit(references.size(), limits::kTensors, "the number of references");
  out.varint(references.size());
  Range last{};
  for (const auto& [holds, lenders] : references) {
    const u64 start = holds.index == last.index ? last.offset + last.size : 0;
    out.varint(holds.index - last.index).varint(holds.offset - start).varint(holds.size);
    out.varint(lenders.size());
    for (const Range& lender : lenders) {
      out.varint(lender.index).varint(lender.offset).varint(lender.size);
    }
    last = holds;
  }
}

void read_references(wm::Cursor& in, const Catalog& catalog, Layout& layout) {
  std::vector<Range> copied;
  copied.reserve(layout.copies.size());
  for (const Copy& copy : layout.copies) copied.push_back(copy.holds);
  Range last{};
  for (u64 left = in.varint(limits::kTensors, "the number of references"); left > 0; --left) {
    const u64 file = last.index + in.varint(limits::kFiles, "a reference's file");
    last = read_range(in, catalog, file, file == last.index ? last.offset + last.size : 0);
    Reference& reference = layout.references.emplace_back(Reference{last, {}});
    reference.lenders.resize(in.varint(limits::kLoans, "the number of a reference's lenders"));
    for (Range& lender : reference.lenders) lender = read_range(in, catalog, in.varint(), 0);
    if (borrows_from_any(reference, copied)) damaged("a reference borrows from a copy");
  }
  layout.reference_depth = depth_of(layout.references);
}

}  // namespace weightmill
