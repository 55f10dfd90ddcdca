// The encoder's estimates. They use integers alone, so that every machine writes the same bytes.
#pragma once

#include "codecs/quant-model/chunk.hpp"

namespace quant {

using Counts = std::array<std::uint32_t, 16>;

struct FittedTables {
  std::vector<Table> by_class;
  std::uint64_t cost = 0;  ///< Of the nibbles and the tables, in bytes.
};

/// Neighbouring classes share a table where that is smaller. Each count stands for `stride`
/// nibbles; if that is more than one, every nibble below `alphabet` gets a slot.
FittedTables fit_tables(std::span<const Counts> counts, std::size_t stride, unsigned alphabet);

/// The mean and the spread of each column of weights.
Columns fit_columns(const Chunk& chunk, wm::Bytes blocks, const Scratch& scratch);

}  // namespace quant
