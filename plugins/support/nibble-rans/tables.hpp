// Fits tables to counts, and writes and reads them. Integers alone decide, so that every machine
// writes the same bytes.
#pragma once

#include "support/entropy/entropy.hpp"
#include "support/nibble-rans/nibble_rans.hpp"

namespace nibble_rans {

struct FittedTables {
  std::vector<Table> by_class;
  std::uint64_t cost = 0;  ///< Of the nibbles and the tables, in bytes.
};

/// Neighbouring classes share a table where that is smaller. Each count stands for `stride`
/// nibbles; if that is more than one, every nibble below `alphabet` gets a slot.
FittedTables fit_tables(std::span<const Counts> counts, std::size_t stride, unsigned alphabet);

/// How tables are stored: a bit for each that differs from the one before, and those differences,
/// which go into an entropy block.
struct TableChanges {
  std::vector<std::uint8_t> map;
  std::vector<std::uint8_t> changes;
};

TableChanges describe_tables(std::span<const Table> tables);
/// Reads a map and a block of changes.
std::vector<Table> read_tables(wm::Cursor& in, std::size_t classes, entropy::BlockDecoder& blocks);

}  // namespace nibble_rans
