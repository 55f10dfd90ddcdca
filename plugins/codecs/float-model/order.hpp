// Sorts the commonest residuals by frequency, so that like ones come to share a symbol.
//
// A *residual* is a lead less its prediction: a sign, and a magnitude in steps. An order of n steps
// concerns the *high* residuals, those with magnitudes from n to 2n - 1, which span eight octaves.
// It numbers them as *entries*: the positive ones from 0, and the negative ones from n.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "codecs/float-model/format.hpp"

namespace floats {

/// For each entry, the one that it stands for. It has twice as many entries as steps.
using Order = std::vector<std::uint8_t>;

constexpr std::size_t order_steps(Method method) { return method == Method::kFineRanks ? 64 : 32; }

constexpr std::size_t entry_of(std::uint8_t residual, std::size_t steps) {
  return (residual >> 7) * steps + residual % steps;
}
/// The inverse, but for the bit that makes a residual high.
constexpr std::uint8_t sign_and_step_of(std::size_t entry, std::size_t steps) {
  return static_cast<std::uint8_t>(entry / steps << 7 | entry % steps);
}

inline Order inverse_of(const Order& order) {
  Order inverse(order.size());
  for (std::size_t entry = 0; entry < order.size(); ++entry)
    inverse[order[entry]] = static_cast<std::uint8_t>(entry);
  return inverse;
}

/// An Order, ready to apply to residuals.
struct Reordering {
  /// How many entries a byte shuffle sees.
  static constexpr std::size_t kTable = 16;
  static constexpr std::size_t kWideTable = 64;

  explicit Reordering(const Order& order) {
    const std::size_t steps = order.size() / 2;
    const auto change = [&](std::size_t entry) {
      return sign_and_step_of(entry ^ order[entry], steps);
    };
    for (std::size_t entry = 0; entry < order.size(); ++entry) {
      changes[entry] = change(entry) ^ (entry % steps < kTable ? 0 : change(entry - kTable));
      (entry < steps ? positive : negative)[(steps + entry % steps) % kWideTable] = change(entry);
    }
  }

  /// The bits to flip, as tables for byte shuffles. A shuffle cannot skip the bytes above its
  /// range, so each table of a sign applies on top of those before it.
  std::array<std::uint8_t, 2 * order_steps(Method::kFineRanks)> changes{};
  /// The same for wide shuffles, by a residual's low six bits.
  std::array<std::uint8_t, kWideTable> positive{};
  std::array<std::uint8_t, kWideTable> negative{};
};

}  // namespace floats
