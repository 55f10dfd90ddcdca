// rANS for nibbles that each have a class of their own. support/entropy/rans.hpp explains rANS.
// Here a state has 32 bits, and one comparison of a vector finds a slot's owner, so that a table
// takes 32 bytes and thousands of them stay in the cache.
#pragma once

#include "codecs/packed-model/logits.hpp"

namespace packed {

/// The nibble of lane i is coded by way i mod this.
inline constexpr std::size_t kWays = 8;
inline constexpr std::uint32_t kLowestState = 1 << 16;
using States = std::array<std::uint32_t, kWays>;

/// Codes one step's nibbles, the last first. Writes up to a word for each below `words`, and
/// returns the first.
std::uint8_t* encode_nibbles(Logits& logits, const std::uint16_t* classes, wm::Bytes nibbles,
                             States& states, std::uint8_t* words);
/// The reverse. A word for each nibble must be readable. Returns the next word.
const std::uint8_t* decode_nibbles(Logits& logits, const std::uint16_t* classes, wm::Buffer nibbles,
                                   States& states, const std::uint8_t* words);

}  // namespace packed
