// The method of leaning: the model of contexts, coded with tables that fit a processor's registers.
//
// A weak mean hardly changes how a number's magnitude is distributed, once the scale is widened by
// it. It makes the sign *lean*, by odds that follow mean x magnitude. So 4 or 16 tables of 32
// magnitudes and one of odds do the work of a hundred tables of leads.
//
//     residual   f r r r r r r r     f: the sign is flipped, against the mean's
//     context    g g q q l l l l     g: the group, by the mean's strength
//                                    q: the scale's quarter of an octave
//                                    l: the lean, which is the logarithm of the mean
//
// r is the *symbol* if it is 1 to 31. Otherwise the symbol is 0, the escape, and r is a literal.
// So it is too where a symbol, or its flipped sign, is too rare to have slots.
//
// One step of rANS (support/entropy/rans.hpp) takes both: g and q choose the table that gives the
// symbol its slots, and the odds give the first of those to the flipped sign. Slots are laid out by
// Walker's alias method, so that byte shuffles can find their owner: there are as many *buckets* as
// symbols, and each holds slots of its own symbol and of at most one other.
//
//     slot       p p p p p b b b b b     b: the bucket.  p: the place in it
#pragma once

#include <weightmill/sdk/step.hpp>

#include <array>

#include "codecs/float-model/model.hpp"

namespace floats {

inline constexpr int kSymbolWidth = 5;
inline constexpr std::size_t kLeaningSymbols = 1 << kSymbolWidth;
inline constexpr std::uint8_t kSymbolBits = kLeaningSymbols - 1;
inline constexpr int kSlotBits = 2 * kSymbolWidth;

inline constexpr int kTableShift = 4;
inline constexpr std::uint8_t kLeanBits = 0x0F;
inline constexpr std::uint8_t kQuarterBits = 0x30;
inline constexpr std::uint8_t kGroupBits = 0xC0;
inline constexpr std::size_t kTablesInGroup = 4;
inline constexpr std::size_t kMostGroups = 4;
/// The symbol of a magnitude as large as the scale. It leaves two octaves above.
inline constexpr std::uint8_t kSymbolAtScale = 23;

/// Class k has the means near m = 0.15 k + 0.075 deviations.
using ByClass = std::array<std::uint8_t, kMaxLeaningClasses>;
/// What the mean adds to the scale, in eighths of an octave: 4 log2(1 + m^2).
inline constexpr ByClass kWidening{0,  0,  1,  1,  2,  3,  4,  5,  6,  6,  7,  8,  9,  9,  10, 11,
                                   11, 12, 12, 13, 14, 14, 15, 15, 15, 16, 16, 17, 17, 17, 18, 18};
/// The group, which rises at classes 7, 12 and 19, and the lean: 7 + log2(m^2 + m^4), from 0 to 15.
inline constexpr ByClass kLeans{0x00, 0x03, 0x04, 0x05, 0x06, 0x07, 0x08, 0x49, 0x49, 0x4A, 0x4A,
                                0x4B, 0x8B, 0x8B, 0x8C, 0x8C, 0x8C, 0x8D, 0x8D, 0xCD, 0xCE, 0xCE,
                                0xCE, 0xCE, 0xCF, 0xCF, 0xCF, 0xCF, 0xCF, 0xCF, 0xCF, 0xCF};

inline constexpr std::size_t kOddsCount = 16;
inline constexpr int kOddsStart = 7;

/// The odds go by half octaves of mean x magnitude.
constexpr std::size_t odds_index(int symbol, int lean) {
  return std::clamp<int>((symbol + 1) / 2 + lean - kOddsStart, 0, kOddsCount - 1);
}

inline constexpr std::uint8_t kEvenOdds = 255;

/// How many of a symbol's slots the flipped sign has. Odds count in 512ths.
constexpr unsigned flipped_slots(unsigned frequency, unsigned odds) {
  return ((frequency * odds >> 8) + 1) / 2;
}

/// The ways take numbers in runs of 64: the first of each four, then the second, and so on. The
/// numbers of a vector of states then lie in the same byte of its lanes.
inline constexpr std::size_t kRun = 64;
constexpr std::size_t number_at_turn(std::size_t turn) {
  return turn / kRun * kRun + turn % 16 * 4 + turn % kRun / 16;
}
inline constexpr std::size_t kFewestLeaningWays = 2 * kRun;
inline constexpr std::size_t kMostLeaningWays = 4 * kRun;
/// The encoder's first state is this plus two of the last residuals, which then cost nothing.
inline constexpr std::uint32_t kCarrier = 1 << 16;

/// Each array has all tables end to end, with a byte for each symbol or bucket.
struct LeaningTables {
  using Bytes = std::array<std::uint8_t, kMostGroups * kTablesInGroup * kLeaningSymbols>;

  [[nodiscard]] std::size_t count() const { return groups * kTablesInGroup; }
  /// With one group, g counts as 0.
  [[nodiscard]] std::size_t table_of(std::size_t context) const {
    return context >> kTableShift & (count() - 1);
  }

  /// Fills in the buckets from the frequencies.
  void lay_out();

  struct Owner {
    std::size_t index;  ///< A table above a symbol.
    unsigned rank;      ///< Of the slot, among those of its symbol.
  };
  [[nodiscard]] Owner owner_of(std::size_t table, unsigned slot) const {
    const std::size_t bucket = table << kSymbolWidth | (slot & kSymbolBits);
    const unsigned place = slot >> kSymbolWidth;
    if (place < own_places[bucket]) return {bucket, place};
    return {table << kSymbolWidth | aliases[bucket], (place + alias_ranks[bucket]) % 256};
  }

  alignas(64) Bytes frequencies{};  ///< Each is even.
  Bytes own_places{};               ///< The places from here on are the alias's.
  Bytes aliases{};
  Bytes alias_ranks{};     ///< A place plus this is its rank, modulo 256.
  std::size_t groups = 1;  ///< 1 or kMostGroups.
  bool has_means = false;  ///< Without them, the odds are even and there is one group.
  std::array<std::uint8_t, kOddsCount> odds{};
};

/// Tuned: with fewer numbers, the ways cost too much.
inline constexpr std::size_t kFewestLeaning = 32768;

/// Appends the coded residuals to `out`. Returns false if the method cannot code them.
bool encode_leaning(const wm::Call& call, wm::Bytes residuals, const std::uint8_t* contexts,
                    bool has_means, entropy::BlockEncoder& coder, wm::Builder& out);

/// What a kernel needs to go on decoding.
struct LeaningStream {
  LeaningTables tables;
  alignas(64) std::array<std::uint32_t, kMostLeaningWays> states;
  std::size_t ways;
  const std::uint8_t* words;
  const std::uint8_t* literals;
  /// Room for a look-up table by table and slot, which a kernel may fill when it first runs.
  std::span<std::uint32_t> by_slot;
  bool has_slots;
};

/// Decodes whole groups. A word and a literal for each must be readable, and kSlack more.
void decode_leaning(LeaningStream& stream, const std::uint8_t* contexts, wm::Buffer residuals,
                    entropy::Errand errand);

/// Checks and reads the coded residuals, a tile at a time.
class LeaningDecoder {
 public:
  LeaningDecoder(const wm::Call& call, wm::Cursor& in, std::size_t count, bool has_means,
                 entropy::BlockDecoder& coder);

  /// `soon` is fetched meanwhile.
  void read(const std::uint8_t* contexts, wm::Buffer residuals, const entropy::Soon& soon);
  void finish() const;

 private:
  void read_tables(wm::Cursor& in);

  LeaningStream stream_{};
  std::size_t coded_;        ///< How many residuals are left before those that the states carry.
  std::size_t carried_ = 0;  ///< How many of those were read.
  const std::uint8_t* words_end_;
  const std::uint8_t* literals_end_;
  wm::Buffer tail_;  ///< For the last words, with room to read a tile past them. Empty once used.
};

}  // namespace floats
