// rANS for nibbles, with a table for each sub-block. A table is sixteen bytes, so a byte shuffle
// looks it up for sixteen nibbles at once and changing tables costs one load.
//
// A state codes two nibbles in a step: its lowest byte is the slot of the first, and the next byte
// that of the second.
#pragma once

#include <weightmill/sdk/bytes.hpp>

#include <array>

namespace quant {

inline constexpr std::size_t kLanes = 64;
inline constexpr std::size_t kRound = 2 * kLanes;  ///< Nibbles come in multiples of this.
inline constexpr std::size_t kSlots = 256;
/// The encoder's division needs this limit; the decoder takes any byte.
inline constexpr std::uint8_t kMaxFrequency = 248;

/// The frequencies add up to kSlots, and the last is not zero, so that every start fits a byte.
struct alignas(32) Table {
  std::array<std::uint8_t, 16> frequency;
  std::array<std::uint8_t, 16> start;

  constexpr void set_starts() {
    unsigned sum = 0;
    for (std::size_t nibble = 0; nibble < 16; sum += frequency[nibble++]) {
      start[nibble] = static_cast<std::uint8_t>(sum);
    }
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
  std::size_t hole_span;   ///< The last of each 16 or 32 nibbles is not coded; 0 for none.
};

/// The lanes' states in two halves. Encoding starts, and decoding ends, at 2^16.
struct States {
  States() { high.fill(1); }
  bool operator==(const States&) const = default;

  alignas(32) std::array<std::uint16_t, kLanes> low{};
  alignas(32) std::array<std::uint16_t, kLanes> high{};
};

class NibbleEncoder {
 public:
  /// The room that this many nibbles may need.
  static std::size_t room_for(std::size_t nibbles) { return nibbles + 2 * sizeof(States); }

  NibbleEncoder(const Tables& tables, wm::Buffer room);
  /// Codes nibbles that come before those already coded. None may have a frequency of zero.
  /// Returns false if they might not fit.
  [[nodiscard]] bool prepend(wm::Bytes nibbles, const std::uint8_t* classes);
  wm::Bytes finish();

 private:
  Tables tables_;
  wm::Buffer room_;
  std::uint8_t* words_;
  States states_;
};

class NibbleDecoder {
 public:
  struct Progress {
    States states;
    const std::uint8_t* words = nullptr;
    const std::uint8_t* end = nullptr;  ///< The stored states follow, so a round may read past it.
    std::vector<std::uint32_t> owners;  ///< Filled on demand, where shuffles do not serve.
  };

  NibbleDecoder(const Tables& tables, wm::Bytes coded);
  void decode(const std::uint8_t* classes, wm::Buffer nibbles);
  /// Checks that the coded bytes end here.
  void finish() const;

 private:
  Tables tables_;
  Progress progress_;
};

}  // namespace quant
