// Entropy coding of bytes, each by the table that its context selects. README.md has the format.
#pragma once

#include <weightmill/sdk/bytes.hpp>

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "support/entropy/rans.hpp"
#include "support/entropy/scratch.hpp"
#include "support/entropy/table.hpp"

namespace entropy {

/// The most that a block of `count` symbols takes.
constexpr std::size_t bound(std::size_t count) { return count + 1; }

struct Options {
  /// Bits of a table, 10 to 12, or 0 to choose. Decoding keeps 2^precision x 4 bytes a context.
  unsigned precision = 0;
  /// Fit the tables to about this many symbols, spread over the input; 0 counts them all.
  std::size_t sample = 0;
  /// The fewest symbols that are worth a way. Vectors need 16 ways, and full speed 64. A way's
  /// state costs about three bytes more than it holds, so 512 keeps that under 0.05 bits a symbol.
  std::size_t symbols_per_way = 512;
  /// Blocks of this many symbols get kMaxWays, which AVX-512 decodes a third faster. Release 1.0
  /// knows no such blocks, so they need a later wire version.
  std::size_t symbols_for_max_ways = SIZE_MAX;
};

enum class BlockKind : std::uint8_t { kStored, kRepeated, kCoded };

/// A coded block's second byte has the precision above this many bits, and log2 of the ways in
/// them.
inline constexpr unsigned kPrecisionShift = 4;

/// Keep one for each thread: it reuses its memory.
class BlockEncoder {
 public:
  /// Writes a block to the start of `out`, which has room for `bound(symbols.size())`, and
  /// returns its size. `contexts` is empty or holds a byte for each symbol. Number contexts from 0
  /// and so that neighbours are alike: they share a table where that is smaller.
  std::size_t encode(wm::Bytes symbols, wm::Bytes contexts, wm::Buffer out,
                     const Options& options = {});

 private:
  bool count(wm::Bytes symbols, wm::Bytes contexts, std::size_t sample);
  void share_tables();
  [[nodiscard]] bool is_worth_coding() const;
  void write_tables(unsigned precision, bool sampled);
  wm::Bytes write_symbols(const Tables& tables, wm::Bytes symbols, wm::Bytes contexts,
                          std::size_t ways, bool sampled);
  void write_literals(wm::Bytes literals, bool sampled);

  std::vector<Histogram> counts_;  ///< By context; after share_tables, by table.
  std::vector<unsigned> shares_;   ///< For each table, how many contexts use it.
  std::vector<std::uint32_t> entries_;
  wm::Builder fields_;  ///< All of a coded block but its words.
  Scratch<std::uint8_t> words_;
  Scratch<std::uint8_t> literals_;
  std::unique_ptr<BlockEncoder> inner_;  ///< For the block of literals.
  bool is_inner_ = false;
};

/// Keep one for each thread. It fails as damage on any block that it cannot decode.
class BlockDecoder {
 public:
  /// Decodes the block at `in`, which holds `symbols.size()` symbols, and moves `in` past it.
  void decode(wm::Cursor& in, wm::Bytes contexts, wm::Buffer symbols) {
    open(in, symbols.size());
    read(contexts, symbols);
    finish();
  }

  /// The same piece by piece, so that symbols are used while they are in cache: `open`, `read`
  /// `count` symbols in all (fastest in multiples of kMaxWays), `finish`. The block must stay in
  /// place. `soon` is fetched meanwhile.
  void open(wm::Cursor& in, std::size_t count);
  void read(wm::Bytes contexts, wm::Buffer symbols, const Soon& soon = {});
  void finish() const;

 private:
  /// The most symbols that are decoded between two checks once few words are left. Tuned: longer
  /// batches mean fewer checks and a longer tail to copy. It is whole rounds.
  static constexpr std::size_t kBatch = 512;

  void read_tables(wm::Cursor& in);
  void read_states(wm::Cursor& in);
  void read_literals(wm::Cursor& in);
  void read_coded(wm::Bytes contexts, wm::Buffer symbols, const Soon& soon);
  void replace_escapes(wm::Buffer symbols);

  BlockKind kind_ = BlockKind::kStored;
  std::size_t count_ = 0;
  std::size_t position_ = 0;
  Tables tables_;
  Scratch<std::uint32_t> entries_;
  alignas(64) std::array<std::uint32_t, kMaxWays> states_{};
  std::size_t ways_ = 1;
  wm::Bytes words_;
  wm::Bytes literals_;  ///< Also the bytes of a stored or repeated block.
  Scratch<std::uint8_t> decoded_literals_;
  std::unique_ptr<BlockDecoder> inner_;  ///< For the block of literals.
  bool is_inner_ = false;
  std::uint8_t escape_ = 0;
  bool escapes_ = false;
  bool in_tail_ = false;
  /// The last words, with room to read a batch past them.
  std::array<std::uint8_t, 2 * kWordBytes * kBatch> tail_{};
};

}  // namespace entropy
