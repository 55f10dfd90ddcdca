// The arithmetic of the close fit. It is in floating point, yet the same on every machine: it uses
// only operations that IEEE 754 defines exactly, in a fixed order, and the build forbids fusing
// them.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <utility>

#include "codecs/float-model/model.hpp"
#include "support/float-types/float_types.hpp"

namespace floats {

using Series = std::vector<float>;

inline constexpr std::size_t kSumParts = 16;

/// The sum of `term(i)`, in parts so that it vectorises without being reordered.
template <class Term>
float sum_over(std::size_t count, Term term) {
  std::array<float, kSumParts> parts{};
  std::size_t at = 0;
  for (; at + parts.size() <= count; at += parts.size()) {
#pragma GCC unroll 4
    for (std::size_t part = 0; part < parts.size(); ++part) parts[part] += term(at + part);
  }
  float sum = 0;
  for (; at < count; ++at) sum += term(at);
  for (const float part : parts) sum += part;
  return sum;
}

float dot(std::span<const float> left, const float* right);
/// The sums may not overlap the values.
void add_multiple(float weight, std::span<const float> values, float* sums);

inline float length_of(const Series& series) { return std::sqrt(dot(series, series.data())); }

inline float median_of(Series series) {
  const auto middle = series.begin() + std::ssize(series) / 2;
  std::ranges::nth_element(series, middle);
  return *middle;
}

inline float log2_of(float value) {
  constexpr unsigned kMantissaBits = float_types::kF32.mantissa_bits;
  constexpr std::uint32_t kOne = 1U << kMantissaBits;
  constexpr int kBias =
      float_types::kF32.bias + kMantissaBits;  // Of the significand as an integer.
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const auto fraction = static_cast<float>(entropy::log2_fixed(bits % kOne | kOne));
  return static_cast<float>(bits >> kMantissaBits) - kBias + fraction / entropy::kBit;
}

/// In bits, as an entropy block.
inline float cost_of(const auto& bytes) {
  constexpr std::uint64_t kBlockBits = 100;  // About its first four bytes, a state and two counts.
  entropy::Histogram counts{};
  for (const auto byte : bytes) ++counts[static_cast<std::uint8_t>(byte)];
  const std::uint64_t bits = entropy::cost_with_table(counts) / entropy::kBit + kBlockBits;
  return static_cast<float>(bits);
}

/// A matrix whose last row may be short.
struct Matrix {
  std::span<float> values;
  std::size_t width;

  [[nodiscard]] std::size_t height() const { return (values.size() + width - 1) / width; }
  [[nodiscard]] std::span<float> row(std::size_t r) const {
    return values.subspan(r * width, std::min(width, values.size() - r * width));
  }
};

/// A value for each row and one for each column, which stand for their products.
struct Outer {
  Series rows;
  Series columns;
};
using Side = Series Outer::*;

inline Side other(Side side) { return side == &Outer::rows ? &Outer::columns : &Outer::rows; }

/// The product nearest to `map` of the matrix, by power iteration. Its columns have length 1.
template <class Map>
Outer strongest_term(const Matrix& matrix, int rounds, Map map) {
  Outer term{Series(matrix.height()), Series(matrix.width)};
  Series next(matrix.width);
  Series mapped(matrix.width);
  for (int round = 0; round <= rounds; ++round) {
    for (std::size_t r = 0; r < term.rows.size(); ++r) {
      std::span<const float> row = matrix.row(r);
      if constexpr (!std::is_same_v<Map, std::identity>) {
        std::ranges::transform(row, mapped.begin(), map);
        row = std::span(mapped).first(row.size());
      }
      // The first guess must not be constant: normalised columns would sum to nothing.
      term.rows[r] = round == 0 ? static_cast<float>(r * r % 7) - 1 : dot(row, term.columns.data());
      if (round != rounds) add_multiple(term.rows[r], row, next.data());
    }
    if (round == rounds) break;
    const float length = length_of(next) + 0x1p-20F;
    for (std::size_t c = 0; c < next.size(); ++c)
      term.columns[c] = std::exchange(next[c], 0) / length;
  }
  return term;
}

/// The steps to which a term is rounded, in deviations of the noise. Halving a step costs a bit,
/// and the error of rounding has a variance of step^2 / 12. Their sum is least at sqrt(12) = 3.46.
inline constexpr float kStepPerNoise = 3;
inline constexpr float kRoundingVariance = kStepPerNoise * kStepPerNoise / 12;
/// Tuned: rounding a little towards zero, unlike 0.5, saves more bits than the error costs.
inline constexpr float kRoundingBias = 0.44F;

/// Rounds a term, so that a factor's 256 stands for `unit`. An error in one side is multiplied by
/// the other's length.
inline Factor round_term(const Outer& term, float noise, float unit) {
  const auto step_of = [&](Side side) {
    float step = kStepPerNoise * noise / length_of(term.*other(side));
    for (const float value : term.*side) step = std::max(step, std::abs(value) / 127);
    return step;
  };
  const float row_step = step_of(&Outer::rows);
  const float column_step = step_of(&Outer::columns);
  const float wanted = 256 * row_step * column_step / unit;
  const float gain = std::clamp(std::ceil(wanted), 1.0F, 255.0F);
  const float stretch = std::sqrt(gain / wanted);
  const auto round = [&](float steps) {
    return static_cast<std::int8_t>(std::clamp(steps / stretch, -127.0F, 127.0F) +
                                    std::copysign(kRoundingBias, steps));
  };

  Factor factor{static_cast<std::uint8_t>(gain), {}, {}};
  for (const float value : term.rows) factor.rows.push_back(round(value / row_step));
  for (const float value : term.columns) factor.columns.push_back(round(value / column_step));
  factor.columns.resize(term.columns.size() + kSlack);
  return factor;
}

inline float cost_of(const Factor& factor) {
  return cost_of(factor.rows) + cost_of(factor.columns);
}

}  // namespace floats
