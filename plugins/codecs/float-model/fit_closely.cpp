// The fit is in floating point, yet the same on every machine: it uses only the operations that
// IEEE 754 defines exactly, in a fixed order, and the build forbids fusing them.
#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "codecs/float-model/fit.hpp"

namespace floats {
namespace {

using Series = std::vector<float>;

/// The range of means that share a table, in deviations.
constexpr float kClassWidth = 0.3F;
constexpr int kRounds = 6;

/// The sum of `term(i)`, in eight parts so that it vectorises without being reordered.
template <class Term>
float sum_over(std::size_t count, Term term) {
  std::array<float, 8> parts{};
  std::size_t at = 0;
  for (; at + 8 <= count; at += 8) {
#pragma GCC unroll 1
    for (std::size_t part = 0; part < 8; ++part) parts[part] += term(at + part);
  }
  float sum = 0;
  for (; at < count; ++at) sum += term(at);
  for (const float part : parts) sum += part;
  return sum;
}

float length_of(const Series& series) {
  return std::sqrt(
      sum_over(series.size(), [&](std::size_t at) { return series[at] * series[at]; }));
}

float largest_in(const Series& series) {
  float largest = 0;
  for (const float value : series) largest = std::max(largest, std::abs(value));
  return largest;
}

float median_of(Series series) {
  const auto middle = series.begin() + std::ssize(series) / 2;
  std::ranges::nth_element(series, middle);
  return *middle;
}

std::int8_t to_byte(float value) {
  return static_cast<std::int8_t>(std::floor(std::clamp(value, -127.0F, 127.0F) + 0.5F));
}

float log2_of(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const auto fraction = static_cast<float>(entropy::log2_fixed((bits & 0x7FFFFF) | 0x800000));
  return static_cast<float>(bits >> 23) - 150 + fraction / entropy::kBit;
}

float cost_of(const auto& values) {
  entropy::Histogram counts{};
  for (const auto value : values) ++counts[static_cast<std::uint8_t>(value)];
  return static_cast<float>(entropy::cost_with_table(counts) / entropy::kBit) + 100;
}

/// Something with a value for each row and one for each column, which stands for their product.
struct Outer {
  Series rows;
  Series columns;
};
using Side = Series Outer::*;

Side other(Side side) { return side == &Outer::rows ? &Outer::columns : &Outer::rows; }

/// Rounds a term for classes of `class_width`. An error in one side is multiplied by the other's
/// length, and a step of three deviations balances that error against the bits that it saves.
Factor round_term(const Outer& term, float class_width) {
  const auto step_of = [&](Side side) {
    return std::max(3 / length_of(term.*other(side)), largest_in(term.*side) / 127);
  };
  const float row_step = step_of(&Outer::rows);
  const float column_step = step_of(&Outer::columns);
  const float wanted = 256 * row_step * column_step / class_width;
  const float gain = std::clamp(std::ceil(wanted), 1.0F, 255.0F);
  const float stretch = std::sqrt(gain / wanted);

  Factor factor{static_cast<std::uint8_t>(gain), {}, {}};
  for (const float value : term.rows) factor.rows.push_back(to_byte(value / (row_step * stretch)));
  for (const float value : term.columns)
    factor.columns.push_back(to_byte(value / (column_step * stretch)));
  return factor;
}

/// Keeps number = scale x (sum of terms + residue), with the residue's deviation near 1.
class Fit {
 public:
  Fit(wm::Bytes heads, std::size_t row_length, Number number, std::span<float> work)
      : residue_(work.first(heads.size())),
        width_(row_length),
        height_((heads.size() + row_length - 1) / row_length),
        scale_{Series(height_, 1), Series(width_, 1)} {
    // Each head stands for the middle of its range, with the lowest normal number as 2.
    const unsigned bits = fraction_bits(number);
    std::array<float, 256> values{};
    for (unsigned head = 0; head < 128; ++head) {
      const unsigned exponent = head >> bits;
      const float fraction =
          (static_cast<float>(head % (1U << bits)) + 0.5F) / static_cast<float>(1U << bits);
      values[head] =
          exponent == 0 ? 2 * fraction : (1 + fraction) * static_cast<float>(1U << exponent);
      values[head + 128] = -values[head];
    }
    std::ranges::transform(heads, residue_.begin(),
                           [&](std::uint8_t head) { return values[head]; });
    normalise();
  }

  /// Moves the spread of each row, and then of each column, from the residue to the scale.
  void normalise() {
    constexpr float kDeviationPerMean = 1.2533F;
    Series columns(width_);
    Series least = least_spreads(&Outer::rows);
    for (std::size_t r = 0; r < height_; ++r) {
      const std::span<float> row = row_at(r);
      const float total = sum_over(row.size(), [&](std::size_t c) { return std::abs(row[c]); });
      const float spread = kDeviationPerMean * total / static_cast<float>(row.size());
      const float inverse = rescale(&Outer::rows, r, std::max(spread, least[r]));
      for (std::size_t c = 0; c < row.size(); ++c) columns[c] += std::abs(row[c] *= inverse);
    }
    least = least_spreads(&Outer::columns);
    for (std::size_t c = 0; c < width_; ++c) {
      const float spread = kDeviationPerMean * columns[c] / static_cast<float>(height_);
      columns[c] = rescale(&Outer::columns, c, std::max(spread, least[c]));
    }
    for (std::size_t r = 0; r < height_; ++r) {
      const std::span<float> row = row_at(r);
      for (std::size_t c = 0; c < row.size(); ++c) row[c] *= columns[c];
    }
  }

  /// Moves the residue's strongest term to the mean, unless it would cost more than it saves.
  bool add_term() {
    Outer term = strongest_term();
    const float strength = length_of(term.rows);
    if (strength < 1) return false;
    // Each unit of variance that is explained is worth 1 / (2 ln 2) bits. Rounding gives some back.
    const float explained = strength * strength - 0.75F * static_cast<float>(width_ + height_);
    const Factor factor = round_term(term, kClassWidth);
    const float tables = terms_.empty() ? static_cast<float>(residue_.size()) / 400 : 0;
    if (0.6F * explained < cost_of(factor.rows) + cost_of(factor.columns) + tables) return false;

    for (std::size_t r = 0; r < height_; ++r) {
      const std::span<float> row = row_at(r);
      const float weight = term.rows[r];
      for (std::size_t c = 0; c < row.size(); ++c) row[c] -= weight * term.columns[c];
    }
    terms_.push_back(std::move(term));
    // A weak term hardly changes the spreads.
    if (strength * strength > static_cast<float>(residue_.size()) / 32) {
      normalise();
      normalise();
    }
    return true;
  }

  Model finish() {
    Model model;
    model.row_length = width_;
    // Columns are centred on 0, so that a sum of offsets stays within a byte.
    const float centre = median_of(scale_.columns);
    for (float& scale : scale_.columns) scale /= centre;
    for (float& scale : scale_.rows) scale *= centre;
    model.rows = round_scales(&Outer::rows);
    model.columns = round_scales(&Outer::columns);
    model.columns.resize(width_ + kSlack);
    for (const Outer& term : terms_) {
      model.factors.push_back(round_term(term, kClassWidth));
      model.factors.back().columns.resize(width_ + kSlack);
    }
    model.last_class = 31;
    return model;
  }

 private:
  std::span<float> row_at(std::size_t r) const {
    return residue_.subspan(r * width_, std::min(width_, residue_.size() - r * width_));
  }

  /// Multiplies one scale by `spread` at the expense of the terms, and returns the inverse.
  float rescale(Side side, std::size_t at, float spread) {
    (scale_.*side)[at] *= spread;
    for (Outer& term : terms_) (term.*side)[at] /= spread;
    return 1 / spread;
  }

  /// No spread may be so small that the mean outgrows the classes.
  [[nodiscard]] Series least_spreads(Side side) const {
    Series least((scale_.*side).size(), 0x1p-8F);
    for (const Outer& term : terms_) {
      const Series& across = term.*other(side);
      const float typical = length_of(across) / std::sqrt(static_cast<float>(across.size()));
      for (std::size_t at = 0; at < least.size(); ++at) {
        least[at] = std::max(least[at], std::abs((term.*side)[at]) * typical / 6);
      }
    }
    return least;
  }

  /// Power iteration from the columns' sums. The result's columns have length 1.
  [[nodiscard]] Outer strongest_term() const {
    Outer term{Series(height_, 1), Series(width_)};
    Series next(width_);
    for (int round = 0; round <= kRounds; ++round) {
      for (std::size_t r = 0; r < height_; ++r) {
        const std::span<const float> row = row_at(r);
        if (round != 0) {
          term.rows[r] =
              sum_over(row.size(), [&](std::size_t c) { return row[c] * term.columns[c]; });
        }
        const float weight = term.rows[r];
        for (std::size_t c = 0; round != kRounds && c < row.size(); ++c) next[c] += weight * row[c];
      }
      if (round == kRounds) break;
      const float length = length_of(next) + 0x1p-20F;
      for (std::size_t c = 0; c < width_; ++c) term.columns[c] = std::exchange(next[c], 0) / length;
    }
    return term;
  }

  /// Offsets in eighths of an octave, as coarse as is cheapest.
  std::vector<std::uint8_t> round_scales(Side side) {
    Series eighths;
    for (const float scale : scale_.*side) eighths.push_back(8 * log2_of(scale));
    const float centre = std::floor(median_of(eighths) + 0.5F);
    const auto across = static_cast<float>((scale_.*other(side)).size());

    std::vector<std::uint8_t> best;
    Series best_misses;
    float best_cost = 0;
    for (const float step : {1.0F, 2.0F, 3.0F, 4.0F, 6.0F, 8.0F, 1024.0F}) {
      std::vector<std::uint8_t> offsets;
      Series misses;
      for (const float exact : eighths) {
        const float rounded = centre + step * std::floor((exact - centre) / step + 0.5F);
        offsets.push_back(static_cast<std::uint8_t>(static_cast<int>(rounded)));
        misses.push_back(rounded - exact);
      }
      // Missing a normal scale by d octaves costs about 0.69 d^2 bits.
      const float miss = length_of(misses) / 8;
      const float cost = cost_of(offsets) + 0.69F * miss * miss * across;
      if (!best.empty() && cost >= best_cost) continue;
      best = std::move(offsets);
      best_misses = std::move(misses);
      best_cost = cost;
    }
    // The mean is relative to the scale that the decoder will know.
    for (std::size_t at = 0; at < best.size(); ++at) {
      const float change = std::clamp(best_misses[at], -8.0F, 8.0F) * 0.0866F;
      rescale(side, at, (2 + change) / (2 - change));
    }
    return best;
  }

  std::span<float> residue_;
  std::size_t width_;
  std::size_t height_;
  Outer scale_;
  std::vector<Outer> terms_;
};

}  // namespace

Model fit_closely(wm::Bytes heads, std::size_t row_length, Number number, std::size_t rank,
                  std::span<float> work) {
  Fit fit(heads, row_length, number, work);
  fit.normalise();
  while (rank != 0 && fit.add_term()) --rank;
  return fit.finish();
}

}  // namespace floats
