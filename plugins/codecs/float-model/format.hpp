// The vocabulary of the wire format, which README.md defines.
#pragma once

#include <cstddef>
#include <cstdint>

namespace floats {

/// FP8 types are known by their mantissa alone: the codec never needs their values.
enum class Number : std::uint8_t { kE4M3, kE5M2, kF16, kBf16, kF32 };
enum class Method : std::uint8_t { kStored, kPlanes, kRanks, kContexts };

constexpr std::size_t width_of(Number number) {
  if (number == Number::kF32) return 4;
  return number >= Number::kF16 ? 2 : 1;
}

/// A number's head is its sign and seven bits of its magnitude. These types have more exponents
/// than a head can tell apart, so theirs cover a window of 32 octaves.
constexpr bool has_window(Number number) { return number >= Number::kBf16; }

/// How many of a head's bits are mantissa.
constexpr unsigned fraction_bits(Number number) { return number == Number::kE4M3 ? 3 : 2; }

/// How many whole bytes of mantissa are kept as they are.
constexpr std::size_t low_planes(Number number) {
  if (number == Number::kF32) return 2;
  return number == Number::kF16 ? 1 : 0;
}

constexpr bool can_widen(Number narrow, Number wide) {
  return (narrow == Number::kBf16 && (wide == Number::kF32 || wide == Number::kF16)) ||
         (narrow == Number::kF16 && wide == Number::kF32);
}

/// Kernels work on whole groups of numbers, and bits are packed within a group.
inline constexpr std::size_t kGroup = 256;
/// The numbers that pass through all kernels while they are in cache. It is not part of the format.
inline constexpr std::size_t kTile = 2048;
/// Kernels that go row by row may read and write this far past a row's end.
inline constexpr std::size_t kSlack = 32;

}  // namespace floats
