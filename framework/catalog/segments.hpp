// Segments: every byte of every file exactly once, typed where a reader described it.
#pragma once

#include "catalog/catalog.hpp"

namespace weightmill {

struct Segment {
  u64 file;
  u64 offset;
  u64 size;
  const TensorEntry* tensor;  ///< Null for plain bytes.
  const wm::Part* part;

  [[nodiscard]] Type type() const { return part != nullptr ? part->type : wm::kBytes; }
  /// Where it starts within its part. Not 0 if an overlapping tensor took the first bytes.
  [[nodiscard]] u64 position() const { return part != nullptr ? offset - part->offset : 0; }
  [[nodiscard]] u64 row_bytes() const {
    return part != nullptr && part->row_bytes != 0 && position() % part->row_bytes == 0
               ? part->row_bytes
               : 0;
  }
};

/// In the order of files and offsets. None is empty.
std::vector<Segment> segments_of(const Catalog& catalog);

}  // namespace weightmill
