// Symbol statistics: what they cost, and the frequency tables that stand for them.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>

namespace entropy {

using Histogram = std::array<std::uint32_t, 256>;

/// Costs and logarithms are fixed-point, so that every machine makes the same choices.
inline constexpr unsigned kFractionBits = 16;
inline constexpr std::uint64_t kBit = std::uint64_t{1} << kFractionBits;

constexpr unsigned width_of(std::uint64_t value) {
  return static_cast<unsigned>(std::bit_width(value));
}

/// log2(value) in units of kBit, to within 2^-14. `value` must not be zero.
std::uint64_t log2_fixed(std::uint64_t value);

/// What an ideal coder spends on symbols with these counts, in units of kBit.
std::uint64_t ideal_cost(std::span<const std::uint32_t> counts);

/// The same with an allowance for their table.
std::uint64_t cost_with_table(std::span<const std::uint32_t> counts);

/// Frequencies that add up to 2^bits.
struct Table {
  unsigned bits = 0;
  std::array<std::uint16_t, 256> frequencies{};
};

/// A table of at most `precision` bits in which just the symbols that were counted have slots.
/// There must be such a symbol.
Table fit_table(const Histogram& counts, unsigned precision);

}  // namespace entropy
