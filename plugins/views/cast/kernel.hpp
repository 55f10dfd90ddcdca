// Conversion between float types, rounding once: to nearest, ties to even.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cast {

enum class Format { kBf16, kF16, kF32, kF64, kE4m3, kE5m2, kE4m3Fnuz, kE5m2Fnuz, kE8m0 };

/// NaN that stays NaN counts as unchanged.
struct Losses {
  bool changed = false;
  bool overflowed = false;
};

/// `to` is kBf16, kF16 or kF32. Neither buffer needs any alignment.
Losses convert(Format from, const std::uint8_t* in, Format to, std::uint8_t* out,
               std::size_t count);

}  // namespace cast
