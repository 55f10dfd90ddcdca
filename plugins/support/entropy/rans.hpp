// The inner loops of the entropy coder: interleaved rANS with 31-bit states and 16-bit words.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace entropy {

inline constexpr std::uint32_t kLowestState = 1U << 15;
inline constexpr std::size_t kMaxLanes = 64;
inline constexpr unsigned kMinPrecision = 10;
inline constexpr unsigned kMaxPrecision = 12;

/// A symbol's interval, as the tables of both directions hold it. Bits 20 to 31 count the slots
/// of all other symbols, 8 to 19 give its first slot, and 0 to 7 are a tag: the symbol in a
/// decoding table, and 1 for a symbol that takes the escape's interval in an encoding table.
constexpr std::uint32_t make_entry(std::uint32_t others, std::uint32_t start, std::uint32_t tag) {
  return others << 20 | start << 8 | tag;
}

/// One table for each context, end to end: 256 entries by symbol for encoding, 2^precision by
/// slot for decoding.
struct Tables {
  const std::uint32_t* entries = nullptr;
  unsigned precision = kMaxPrecision;
  std::uint8_t last_context = 0;  ///< Higher contexts use this one's table.
};

/// Where an encoder writes. It goes from the last symbol to the first, so both move downwards.
struct Heads {
  std::uint8_t* words;
  std::uint8_t* literals;
};

/// Encodes symbol i in lane i mod `states.size()`: 1, 4, 16 or 64. `contexts` may be null.
/// There must be room for a word and a literal for each symbol, and 16 bytes more of words.
Heads encode_symbols(const Tables& tables, std::span<std::uint32_t> states,
                     std::span<const std::uint8_t> symbols, const std::uint8_t* contexts,
                     Heads heads);

/// Decodes `symbols`, the first in `lane`, and returns the next unread word. A word for each
/// symbol must be readable, whether it is needed or not. `contexts` may be null.
const std::uint8_t* decode_symbols(const Tables& tables, std::span<std::uint32_t> states,
                                   std::size_t lane, std::span<std::uint8_t> symbols,
                                   const std::uint8_t* contexts, const std::uint8_t* words);

}  // namespace entropy
