// The loops of the method of spans. Sizes are multiples of eight spans.
#pragma once

#include <weightmill/sdk/bytes.hpp>

#include <array>

namespace packed {

/// The nibbles that share a table.
inline constexpr std::size_t kSpan = 32;

/// Writes the low nibble of each byte and then the high one, a byte each.
void split_nibbles(wm::Bytes bytes, std::uint8_t* nibbles);
/// The reverse.
void join_nibbles(const std::uint8_t* nibbles, wm::Buffer bytes);

inline constexpr std::size_t kMostJudgedBytes = 4096;

/// Sets bit 0 for each span whose nibbles' `weights` add up to more than `usual`, and bit 1 if it
/// is so on average with its neighbour. The weights are below 128.
void judge_spans(wm::Bytes bytes, const std::array<std::uint8_t, 16>& weights, int usual,
                 std::uint8_t* verdicts);

}  // namespace packed
