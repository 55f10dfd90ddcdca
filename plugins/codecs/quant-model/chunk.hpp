// What encoding and decoding a chunk have in common: its planes, and the order and contexts in
// which they are coded.
#pragma once

#include "codecs/quant-model/classes.hpp"
#include "support/nibble-rans/tables.hpp"

namespace quant {

using nibble_rans::Counts;
using nibble_rans::Table;
using nibble_rans::Tables;

struct Chunk {
  /// Writes a plane's contexts, a byte for each of its own.
  using Contexts = std::function<void(wm::Buffer)>;
  /// Encodes or decodes a plane.
  using Visit = std::function<void(wm::Buffer plane, const Contexts& contexts)>;

  Chunk(const Shape& extent, const Scratch& scratch);

  /// Visits the scale planes that the layout has, in their order on the wire, and fills `subs`
  /// from them on the way.
  void visit_scales(const Visit& visit);
  void visit_peaks(const Visit& visit) const;

  /// The classes of a piece's nibbles, once its peaks are known.
  void classify(const Classifier& classifier, const Piece& piece, std::uint8_t* classes) const;
  [[nodiscard]] Tables tables(const Classifier& classifier, std::span<const Table> by_class) const;

  Shape shape;
  Scales scales;
  SubBlocks subs;
  wm::Buffer peaks;
};

}  // namespace quant
