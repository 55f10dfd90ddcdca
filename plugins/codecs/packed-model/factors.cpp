// The matrix, over the spreads of its steps and lanes, is noise and a few strong directions. Power
// iteration finds those one at a time, until one costs more to store than it saves.
//
// Sums along a step are of integers, and floats are summed only across steps, in their order. So
// vectors of any width give the same result.
#include "codecs/packed-model/factors.hpp"

#include <cmath>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/packed-model/factors.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace packed::HWY_NAMESPACE {

/// A sum that overflows only spoils a fit, so it wraps.
std::int32_t dot(const std::int16_t* HWY_RESTRICT a, const std::int16_t* HWY_RESTRICT b,
                 std::size_t count) {
  std::uint32_t sum = 0;
  for (std::size_t at = 0; at < count; ++at) sum += static_cast<std::uint32_t>(a[at] * b[at]);
  return static_cast<std::int32_t>(sum);
}

void add_times(float factor, const std::int16_t* HWY_RESTRICT row, std::size_t count,
               float* HWY_RESTRICT sums) {
  for (std::size_t at = 0; at < count; ++at) sums[at] += factor * static_cast<float>(row[at]);
}

/// `factor` is in 256ths.
void take_times(int factor, const std::int8_t* HWY_RESTRICT numbers, std::size_t count,
                std::int16_t* HWY_RESTRICT row) {
  for (std::size_t at = 0; at < count; ++at) {
    row[at] = static_cast<std::int16_t>(row[at] - ((factor * numbers[at] + 128) >> 8));
  }
}

}  // namespace packed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace packed {

HWY_EXPORT(dot);
HWY_EXPORT(add_times);
HWY_EXPORT(take_times);

namespace {

/// The mean size of a residual, and its deviation if it is a bell.
constexpr double kResidualSize = 200;
constexpr double kDeviation = 1.25 * kResidualSize;
/// Tuned: time against fit.
constexpr int kIterations = 14;
/// Rounding to this many deviations adds as much error as a factor's estimate has anyway, about.
constexpr double kFactorStep = 3.7;
/// Tuned: what a factor costs besides its numbers, and must save to be worth its time.
constexpr double kFactorBits = 100;

int rounded(double number, int most) {
  const double kept = std::clamp<double>(number, -most, most);
  return static_cast<int>(kept + (kept < 0 ? -0.5 : 0.5));
}

template <class Number>
double length_of(const std::vector<Number>& numbers) {
  double sum = 0;
  for (const double number : numbers) sum += number * number;
  return std::sqrt(sum);
}

/// `numbers` in units of `unit`, as bytes.
std::vector<std::int8_t> quantised(std::span<const float> numbers, double unit) {
  std::vector<std::int8_t> bytes;
  for (const float number : numbers)
    bytes.push_back(static_cast<std::int8_t>(rounded(number / unit, 127)));
  return bytes;
}

double bits_of(std::span<const std::int8_t> numbers) {
  entropy::Histogram counts{};
  for (const std::int8_t number : numbers) ++counts[static_cast<std::uint8_t>(number)];
  return static_cast<double>(entropy::ideal_cost(counts)) / entropy::kBit;
}

/// Sets the usual spread and those of the steps.
void fit_spreads(const std::uint8_t* matrix, Model& model) {
  const Shape& shape = model.shape;
  std::array<std::uint32_t, 256> sizes{};
  for (unsigned code = 0; code <= model.alphabet.top(); ++code)
    sizes[code] = std::abs(model.value(code));
  std::vector<std::uint64_t> sums(shape.steps, 1);
  for (std::uint64_t& sum : sums) {
    for (const std::uint8_t code : std::span(matrix, shape.lanes)) sum += sizes[code];
    matrix += shape.lanes;
  }
  const std::uint64_t mean =
      std::accumulate(sums.begin(), sums.end(), std::uint64_t{0}) / shape.steps;
  model.usual = static_cast<unsigned>(std::clamp<std::uint64_t>(mean / shape.lanes, 1, 255));

  // Part of what the sums show is chance, and storing that would cost more than it saves.
  std::vector<float> eighths;
  for (const std::uint64_t sum : sums) {
    const auto log =
        static_cast<std::int64_t>(entropy::log2_fixed(sum) - entropy::log2_fixed(mean));
    eighths.push_back(static_cast<float>(8 * log) / entropy::kBit);
  }
  const double chance = 76.0 * static_cast<double>(shape.steps) / static_cast<double>(shape.lanes);
  const double length = length_of(eighths);
  const double trust = 1 - chance / std::max(length * length, chance);
  for (const float number : eighths) {
    model.spreads.push_back(static_cast<std::int8_t>(rounded(number * trust, kMostSpread)));
  }
}

class Residuals {
 public:
  Residuals(const std::uint8_t* matrix, const Model& model, std::span<std::int16_t> room)
      : shape_(model.shape), numbers_(room) {
    std::array<int, 256> values{};
    for (unsigned code = 0; code <= model.alphabet.top(); ++code) values[code] = model.value(code);
    std::vector<float> gains(shape_.lanes, 1);
    for (std::size_t step = 0; step < shape_.steps; ++step, matrix += shape_.lanes) {
      const int narrowing = model.narrowing(step);
      std::int16_t* numbers = row(step);
      for (std::size_t lane = 0; lane < shape_.lanes; ++lane) {
        numbers[lane] = static_cast<std::int16_t>(values[matrix[lane]] * narrowing >> 4);
      }
      for (std::size_t lane = 0; lane < shape_.lanes; ++lane)
        gains[lane] += static_cast<float>(std::abs(numbers[lane]));
    }
    for (float& gain : gains)
      gain = static_cast<float>(kResidualSize) * static_cast<float>(shape_.steps) / gain;
    for (std::size_t step = 0; step < shape_.steps; ++step) {
      std::int16_t* numbers = row(step);
      for (std::size_t lane = 0; lane < shape_.lanes; ++lane) {
        const float number = static_cast<float>(numbers[lane]) * gains[lane];
        numbers[lane] = static_cast<std::int16_t>(std::min(std::max(number, -2047.F), 2047.F));
      }
    }
  }

  /// The strongest direction's share of each step, in deviations.
  [[nodiscard]] std::vector<float> find_direction(std::uint32_t seed) const {
    std::vector<float> by_lane(shape_.lanes);
    for (float& number : by_lane)
      number = ((seed = seed * 1664525 + 1013904223) >> 31) != 0 ? 1 : -1;
    std::vector<float> by_step(shape_.steps);
    std::vector<std::int16_t> probe(shape_.lanes);
    for (int iteration = 0; iteration < kIterations; ++iteration) {
      const double gain =
          64 * std::sqrt(static_cast<double>(shape_.lanes)) / (length_of(by_lane) + 1);
      std::ranges::transform(by_lane, probe.begin(),
                             [&](float number) { return rounded(number * gain, 2047); });
      const double unit = kDeviation * length_of(probe) + 1;
      std::ranges::fill(by_lane, 0);
      for (std::size_t step = 0; step < shape_.steps; ++step) {
        by_step[step] = static_cast<float>(
            HWY_DYNAMIC_DISPATCH(dot)(row(step), probe.data(), shape_.lanes) / unit);
        HWY_DYNAMIC_DISPATCH(add_times)(by_step[step], row(step), shape_.lanes, by_lane.data());
      }
    }
    return by_step;
  }

  [[nodiscard]] std::vector<float> project(std::span<const std::int8_t> by_step) const {
    std::vector<float> by_lane(shape_.lanes);
    for (std::size_t step = 0; step < shape_.steps; ++step) {
      if (by_step[step] == 0) continue;
      HWY_DYNAMIC_DISPATCH(add_times)(by_step[step], row(step), shape_.lanes, by_lane.data());
    }
    return by_lane;
  }

  void take(double gain, std::span<const std::int8_t> by_step,
            std::span<const std::int8_t> by_lane) {
    for (std::size_t step = 0; step < shape_.steps; ++step) {
      if (by_step[step] == 0) continue;
      HWY_DYNAMIC_DISPATCH(take_times)
      (rounded(256 * gain * by_step[step], 1 << 20), by_lane.data(), shape_.lanes, row(step));
    }
  }

 private:
  [[nodiscard]] std::int16_t* row(std::size_t step) const { return &numbers_[step * shape_.lanes]; }

  Shape shape_;
  std::span<std::int16_t> numbers_;
};

/// Adds a factor if it pays. Returns the variance that it explains, as a share of the whole, or 0.
double add_factor(Residuals& residuals, Model& model) {
  Factors& factors = model.factors;
  const auto seed = static_cast<std::uint32_t>(factors.gains.size());
  const std::vector<std::int8_t> by_step = quantised(residuals.find_direction(seed), kFactorStep);
  const double step_length = length_of(by_step);
  if (step_length == 0) return 0;
  const std::vector<float> projected = residuals.project(by_step);
  const std::vector<std::int8_t> by_lane =
      quantised(projected, kFactorStep * kDeviation * step_length);
  const double length = step_length * length_of(by_lane);
  if (length == 0) return 0;

  const double strength =
      std::inner_product(projected.begin(), projected.end(), by_lane.begin(), 0.0) / length;
  const double explained = strength * strength / (kDeviation * kDeviation);
  constexpr double kBitsPerVariance = 0.7213;  // 1 / (2 ln 2)
  if (kBitsPerVariance * explained < bits_of(by_step) + bits_of(by_lane) + kFactorBits) return 0;
  const double gain = strength / length;
  residuals.take(gain, by_step, by_lane);
  factors.gains.push_back(
      static_cast<std::uint16_t>(rounded(gain * 16 * model.usual / kResidualSize, INT16_MAX)));
  factors.by_step.insert(factors.by_step.end(), by_step.begin(), by_step.end());
  factors.by_lane.insert(factors.by_lane.end(), by_lane.begin(), by_lane.end());
  return explained / static_cast<double>(model.shape.count());
}

}  // namespace

void fit_spreads_and_factors(const std::uint8_t* matrix, Model& model, const wm::Call& call) {
  fit_spreads(matrix, model);
  Residuals residuals(matrix, model, call.scratch<std::int16_t>(model.shape.count()));
  // The running means of the groups explain about half of what varies between them.
  double explained = 0.5 / model.groups.mean_trust;
  while (model.factors.gains.size() < kMaxRank) {
    const double more = add_factor(residuals, model);
    if (more == 0) break;
    explained += more;
  }
  // The centres span a little over two deviations of the predicted means to each side, but none is
  // narrower than a tenth of the codes' deviation. Both are tuned: tables against precision.
  const double bucket = 1.25 * model.usual * std::max(std::sqrt(explained) / 3, 0.1);
  model.centre_unit = static_cast<unsigned>(rounded(2048 / bucket, 8191));
}

}  // namespace packed
#endif
