#include "codecs/widened/bounds.hpp"

#include <limits>

namespace widened {
namespace {

template <Number kNumber>
bool bounds_as(std::span<const Pattern> patterns, std::span<Bounds> bounds) {
  // A tie goes to the even pattern, and so does a product that F32 rounds to a tie. In F32 itself
  // the margin only covers the errors of fitting.
  constexpr double kMargin = kNumber == Number::kF32 ? 0x1p-44 : 0x1p-25;
  constexpr Pattern kSign = sign_of(kNumber);
  constexpr Pattern kLargest = pattern_of(kNumber, std::numeric_limits<float>::infinity()) - 1;
  for (std::size_t i = 0; i < patterns.size(); ++i) {
    const Pattern magnitude = patterns[i] & ~kSign;
    if (magnitude >= kLargest) return false;
    const double value = value_of(kNumber, magnitude);
    const double above = value_of(kNumber, magnitude + 1);
    const double below = magnitude == 0 ? -above : value_of(kNumber, magnitude - 1);
    const double margin = value * kMargin * (1 - 2 * static_cast<int>(magnitude & 1));
    const Bounds positive{(value + below) / 2 - margin, (value + above) / 2 + margin};
    bounds[i] = positive.times(1 - 2 * static_cast<int>(patterns[i] / kSign));
  }
  return true;
}

}  // namespace

bool bounds_of(Number number, std::span<const Pattern> patterns, std::span<Bounds> bounds) {
  if (number == Number::kBf16) return bounds_as<Number::kBf16>(patterns, bounds);
  if (number == Number::kF16) return bounds_as<Number::kF16>(patterns, bounds);
  return bounds_as<Number::kF32>(patterns, bounds);
}

std::optional<float> shortest_in(const Bounds& bounds) {
  if (bounds.holds(0)) return 0.0F;
  const bool is_negative = bounds.high < 0;
  const auto [low, high] = bounds.times(is_negative ? -1 : 1);
  if (bounds.is_empty() || high > std::numeric_limits<float>::max()) return std::nullopt;
  // Positive floats are ordered as their bits are.
  const auto near_low = static_cast<float>(low);
  const auto near_high = static_cast<float>(high);
  const Pattern first = minifloat::bits_of(near_low) + (near_low < low ? 1 : 0);
  const Pattern last = minifloat::bits_of(near_high) - (near_high > high ? 1 : 0);
  if (first > last) return std::nullopt;
  const float found = minifloat::float_of(last & ~(std::bit_floor((first - 1) ^ last) - 1));
  return is_negative ? -found : found;
}

}  // namespace widened
