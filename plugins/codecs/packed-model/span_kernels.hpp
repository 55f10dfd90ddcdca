// The loops of the method of spans. Sizes are whole spans.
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

/// For each span, the sum of its nibbles' `weights`, which are below 128.
void weigh_spans(wm::Bytes bytes, const std::array<std::uint8_t, 16>& weights, std::uint16_t* sums);

}  // namespace packed
