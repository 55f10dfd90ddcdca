// The vocabulary of the wire format, which README.md defines.
//
// A number's *lead* is the byte that the model predicts: its sign and the seven leading bits of its
// magnitude, which grow as its logarithm does. The bits below are noise, and are stored.
//
//     E4M3    s eeee mmm                       the lead
//     E5M2    s eeeee mm                       the lead
//     F16     s eeeee mm   mmmmmmmm            the lead, and a low plane
//     BF16    s EEEEEEE    e mm xxxxx          see below
//     F32     as BF16, and two low planes
//
// BF16 has more exponents than a lead can tell apart. EEEEEEE counts pairs of octaves, and the lead
// has four bits of its height above the chunk's `window`. A number outside those 32 octaves is an
// exception, and is stored whole.
//
//     lead    s hhhh e mm                      hhhh = EEEEEEE - window
//     spare   c xxxxx cc                       ranks.hpp has the bits c
#pragma once

#include <cstddef>
#include <cstdint>

namespace floats {

/// FP8 types are known by their mantissa alone: the codec never needs their values.
enum class Number : std::uint8_t { kE4M3, kE5M2, kF16, kBf16, kF32 };
enum class Method : std::uint8_t { kStored, kPlanes, kRanks, kContexts, kFineRanks, kLeaning };

/// Whether the model has factors, and not an order.
constexpr bool has_factors(Method method) {
  return method == Method::kContexts || method == Method::kLeaning;
}

constexpr std::size_t width_of(Number number) {
  if (number == Number::kF32) return 4;
  return number >= Number::kF16 ? 2 : 1;
}

inline constexpr std::uint8_t kSign = 0x80;
inline constexpr std::uint8_t kMagnitude = 0x7F;

/// The pairs of octaves in a window, and the bits of a height within it.
inline constexpr int kWindowPairs = 16;
inline constexpr std::uint8_t kHeightMask = kWindowPairs - 1;
/// The bits of a BF16's low byte that go to the lead, and those that go to the spare byte.
inline constexpr int kLowBitsInLead = 3;
inline constexpr int kLowBitsInSpare = 8 - kLowBitsInLead;

inline constexpr int kSpareMantissaShift = 2;
inline constexpr std::uint8_t kSpareMantissa = 0x7C;
inline constexpr std::uint8_t kSpareCode = 0x83;

constexpr bool has_window(Number number) { return number >= Number::kBf16; }

/// How many of a lead's bits are mantissa.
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
/// The numbers that pass through all kernels while they are in cache. It is not part of the format,
/// and is tuned: calls against room in the first-level cache.
inline constexpr std::size_t kTile = 4096;
/// Kernels that go row by row may read and write this far past a row's end: the widest vector.
inline constexpr std::size_t kSlack = 64;

}  // namespace floats
