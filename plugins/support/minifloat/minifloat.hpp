// Floats of fewer than 32 bits, as bit patterns. The 16-bit conversions have no branches, so loops
// over them vectorise.
#pragma once

#include <bit>
#include <cstdint>

namespace minifloat {

inline constexpr std::uint32_t kSign = 0x80000000;
inline constexpr std::uint32_t kInfinity = 0x7F800000;

constexpr std::uint32_t bits_of(float value) { return std::bit_cast<std::uint32_t>(value); }
constexpr float float_of(std::uint32_t bits) { return std::bit_cast<float>(bits); }

/// `?:` by masks: GCC does not vectorise a choice that has float arithmetic on one side.
constexpr std::uint32_t pick(bool condition, std::uint32_t yes, std::uint32_t no) {
  const std::uint32_t mask = 0 - std::uint32_t{condition};
  return (yes & mask) | (no & ~mask);
}

constexpr float from_bf16(std::uint16_t bits) { return float_of(std::uint32_t{bits} << 16); }

/// Rounds to nearest, ties to even. NaN stays NaN.
constexpr std::uint16_t to_bf16(float value) {
  const std::uint32_t bits = bits_of(value);
  const std::uint32_t rounded = bits + 0x7FFF + (bits >> 16 & 1);
  const std::uint32_t quiet = bits | 0x00400000;
  return static_cast<std::uint16_t>(pick((bits & ~kSign) > kInfinity, quiet, rounded) >> 16);
}

/// What the exponent field of an F32 has over that of an F16 of the same value.
inline constexpr std::uint32_t kF16Rebias = (127 - 15) << 23;

constexpr float from_f16(std::uint16_t bits) {
  const std::uint32_t magnitude = bits & 0x7FFF;
  const std::uint32_t normal = (magnitude << 13) + kF16Rebias;
  const std::uint32_t subnormal = bits_of(static_cast<float>(bits & 0x3FF) * 0x1p-24F);
  const std::uint32_t finite = pick(magnitude < 0x400, subnormal, normal);
  return float_of((std::uint32_t{bits} << 16 & kSign) |
                  pick(magnitude >= 0x7C00, normal | kInfinity, finite));
}

/// Rounds to nearest, ties to even. NaN stays NaN.
constexpr std::uint16_t to_f16(float value) {
  const std::uint32_t magnitude = bits_of(value) & ~kSign;
  const std::uint32_t normal = (magnitude - kF16Rebias + 0xFFF + (magnitude >> 13 & 1)) >> 13;
  // Floats near 0.5 are spaced as F16's subnormals are, so the addition does the rounding.
  const std::uint32_t subnormal = bits_of(float_of(magnitude) + 0.5F) - bits_of(0.5F);
  const std::uint32_t finite = pick(magnitude < bits_of(0x1p-14F), subnormal, normal);
  const std::uint32_t special =
      pick(magnitude > kInfinity, 0x7E00 | (magnitude >> 13 & 0x1FF), 0x7C00);
  return static_cast<std::uint16_t>((bits_of(value) & kSign) >> 16 |
                                    pick(magnitude >= bits_of(0x1p16F), special, finite));
}

/// Two to a power from -149 to 127.
constexpr float power_of_two(int exponent) {
  return float_of(exponent >= -126 ? std::uint32_t(exponent + 127) << 23 : 1U << (exponent + 149));
}

/// The value of an 8-bit float's low 7 bits, taking every pattern for a finite number.
constexpr float fp8_magnitude(std::uint8_t bits, int mantissa_bits, int bias) {
  const int exponent = (bits & 0x7F) >> mantissa_bits;
  const int fraction = bits & ((1 << mantissa_bits) - 1);
  const int significand = exponent == 0 ? 2 * fraction : fraction + (1 << mantissa_bits);
  return static_cast<float>(significand) * power_of_two(exponent - bias - mantissa_bits);
}

}  // namespace minifloat
