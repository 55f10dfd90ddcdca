// rANS for nibbles, with a table for each sub-block. A table is sixteen bytes, so a byte shuffle
// looks it up for sixteen nibbles at once and changing tables costs one load.
//
// support/entropy/rans.hpp explains rANS and its ways, and gives the sources. Here a state has 32
// bits and codes two nibbles in a step, each by a table of 256 slots:
//
//      31             16 15          8 7           0
//     |    quotient     | second slot | first slot  |
//            high                   low
//
// The two nibbles own a rectangle in the square of slots, and act as one symbol whose frequency is
// its area. `rank` numbers the rectangle's slots row by row:
//
//     decode:  state = quotient * area + rank
//
// The halves of the states lie apart, so that lanes have 16 bits. Renormalising moves a whole half.
#pragma once

#include <weightmill/sdk/bytes.hpp>

#include <array>
#include <cassert>
#include <vector>

namespace nibble_rans {

/// Four vectors of AVX-512: a step takes about as long to finish as four take to start.
inline constexpr std::size_t kWays = 128;
inline constexpr std::size_t kRound = 2 * kWays;  ///< Nibbles come in multiples of this.
/// The low halves of the first states would hold nothing, so the last rounds lie there uncoded.
inline constexpr std::size_t kCarriedRounds = 2;
inline constexpr std::size_t kSlots = 256;
/// The encoder's division needs 0.52 areas to stay below 2^15, and beside a hole an area is 256
/// times a frequency. The decoder takes any byte.
inline constexpr std::uint8_t kMaxFrequency = 246;

/// The frequencies add up to kSlots, and the last is not zero, so that every start fits a byte.
struct alignas(32) Table {
  std::array<std::uint8_t, 16> frequency;
  std::array<std::uint8_t, 16> start;

  constexpr void set_starts() {
    unsigned sum = 0;
    for (std::size_t nibble = 0; nibble < 16; sum += frequency[nibble++]) {
      start[nibble] = static_cast<std::uint8_t>(sum);
    }
    assert(sum == kSlots && frequency.back() != 0);
  }
};

inline constexpr Table kEvenTable = [] {
  Table table{};
  table.frequency.fill(kSlots / 16);
  table.set_starts();
  return table;
}();

/// Which table codes which nibble.
struct Tables {
  std::span<const Table> by_class;
  std::size_t class_span;  ///< The nibbles that share a class: 1, 16 or 32.
  std::size_t hole_span;   ///< The last of each 16 or 32 nibbles is an uncoded *hole*; or 0.

  [[nodiscard]] bool is_valid() const {
    return (class_span == 1 || class_span == 16 || class_span == 32) &&
           (hole_span == 0 || hole_span == 16 || hole_span == 32);
  }
};

/// The ways' states in two halves. Encoding starts, and decoding ends, with high halves of 1.
struct States {
  States() { high.fill(1); }

  alignas(64) std::array<std::uint16_t, kWays> low{};
  alignas(64) std::array<std::uint16_t, kWays> high{};
};

/// Memory that the caller needs next. Each round fetches a little of it into the cache, which takes
/// no time while the processor is busy with arithmetic.
struct Stretch {
  const std::uint8_t* start = nullptr;
  std::size_t bytes_per_round = 0;
};
using Ahead = std::array<Stretch, 2>;

using Counts = std::array<std::uint32_t, 16>;

/// Adds whole rounds of nibbles, holes aside, to the counts of their classes. It reads only the
/// spans of `tables`.
void count_nibbles(const Tables& tables, wm::Bytes nibbles, const std::uint8_t* classes,
                   Counts* by_class);

/// For each nibble of a table, the two bytes of 2^16 over its frequency, rounded down and kept to
/// 16 bits.
struct alignas(32) Reciprocals {
  std::array<std::uint8_t, 16> low;
  std::array<std::uint8_t, 16> high;
};

class Encoder {
 public:
  /// The room that this many nibbles may need.
  static std::size_t room_for(std::size_t nibbles) { return nibbles + 2 * sizeof(States); }

  Encoder(const Tables& tables, wm::Buffer room);
  /// Codes nibbles that come before those already coded. None may have a frequency of zero.
  /// Returns false if they might not fit.
  [[nodiscard]] bool prepend(wm::Bytes nibbles, const std::uint8_t* classes, const Ahead& ahead);
  wm::Bytes finish();

 private:
  Tables tables_;
  std::vector<Reciprocals> reciprocals_;  ///< By class.
  wm::Buffer room_;
  std::uint8_t* words_;
  States states_;
  std::size_t carried_ = 0;  ///< Rounds.
};

enum class Form : std::uint8_t {
  kNarrow,  ///< Half the ways and no carried rounds. Only the decoder knows it.
  kWide,
};

class Decoder {
 public:
  struct Progress {
    States states;
    const std::uint8_t* words = nullptr;
    const std::uint8_t* end = nullptr;  ///< The stored states follow, so a round may read past it.
    std::vector<std::uint32_t> owners;  ///< Filled on demand, where shuffles do not serve.
  };

  /// `coded` holds `count` nibbles, which are whole rounds.
  Decoder(const Tables& tables, wm::Bytes coded, std::size_t count, Form form = Form::kWide);
  void decode(const std::uint8_t* classes, wm::Buffer nibbles, const Ahead& ahead);
  /// Checks that the coded bytes end here.
  void finish() const;

 private:
  Tables tables_;
  Form form_;
  std::size_t left_;  ///< Nibbles.
  Progress progress_;
};

}  // namespace nibble_rans
