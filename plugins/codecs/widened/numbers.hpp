// The three float types, as bit patterns held in 32 bits whatever their width.
#pragma once

#include <weightmill/sdk/bytes.hpp>

#include "support/minifloat/minifloat.hpp"

namespace widened {

enum class Number : std::uint8_t { kBf16, kF16, kF32 };
using Pattern = std::uint32_t;

constexpr std::size_t width_of(Number number) { return number == Number::kF32 ? 4 : 2; }
constexpr Pattern sign_of(Number number) { return Pattern{1} << (8 * width_of(number) - 1); }

constexpr float value_of(Number number, Pattern pattern) {
  const auto half = static_cast<std::uint16_t>(pattern);
  if (number == Number::kF32) return minifloat::float_of(pattern);
  return number == Number::kBf16 ? minifloat::from_bf16(half) : minifloat::from_f16(half);
}

/// Rounds to nearest, ties to even.
constexpr Pattern pattern_of(Number number, float value) {
  if (number == Number::kF32) return minifloat::bits_of(value);
  return number == Number::kBf16 ? minifloat::to_bf16(value) : minifloat::to_f16(value);
}

constexpr float rounded(Number number, float value) {
  return value_of(number, pattern_of(number, value));
}

/// A chunk's numbers, read by rows or, if `columns` is not 0, down each of so many columns.
struct Matrix {
  Number type;
  std::size_t count;
  std::size_t columns;

  [[nodiscard]] std::size_t rows() const { return count / columns; }
};

/// Reads numbers from `first` on, as patterns of `number`. False if that does not hold them all.
bool load(const Matrix& matrix, wm::Bytes chunk, Number number, std::size_t first,
          std::span<Pattern> patterns);
/// Writes all the numbers.
void store(const Matrix& matrix, Number number, std::span<Pattern> patterns, wm::Buffer chunk);

/// Turns the bits of floats into the patterns nearest to them.
void narrow(Number number, std::span<Pattern> floats);

}  // namespace widened
