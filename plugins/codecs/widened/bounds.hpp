// A rounded number tells only that a product lay between two bounds. Fitting intersects those.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "codecs/widened/numbers.hpp"

namespace widened {

struct Bounds {
  double low;
  double high;

  [[nodiscard]] bool is_empty() const { return !(low <= high); }
  [[nodiscard]] bool holds(double value) const { return low <= value && value <= high; }
  [[nodiscard]] double middle() const { return (low + high) / 2; }
  [[nodiscard]] double reach() const { return (high - low) / 2; }

  [[nodiscard]] Bounds times(double factor) const {
    return {std::min(low * factor, high * factor), std::max(low * factor, high * factor)};
  }
  [[nodiscard]] Bounds less(double amount) const { return {low - amount, high - amount}; }
  /// About the same middle.
  [[nodiscard]] Bounds widened(double factor) const {
    return {middle() - factor * reach(), middle() + factor * reach()};
  }
  void intersect(const Bounds& other) {
    low = std::max(low, other.low);
    high = std::min(high, other.high);
  }
};

inline constexpr Bounds kUnbounded{-HUGE_VAL, HUGE_VAL};

/// The reals that round to each pattern, by way of F32. False if one is not finite.
bool bounds_of(Number number, std::span<const Pattern> patterns, std::span<Bounds> bounds);

/// The float with the fewest significant bits between the bounds, if any finite one lies there. It
/// is the cheapest to store, and is the true scale if that was a narrow float.
std::optional<float> shortest_in(const Bounds& bounds);

/// Rounds to nearest, without a call. The magnitude must be below 2^51.
inline double nearest_integer(double value) {
  constexpr double kNoFraction = 0x1.8p52;
  return value + kNoFraction - kNoFraction;
}

}  // namespace widened
