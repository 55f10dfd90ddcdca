// The loops are plain, and the compiler vectorises them for each target.
//
// A value is within 2^9 and a narrowing at most 2^10, so a scaled value is within 2^18, as is the
// factors' mean. A running mean is then within 2^19, a spread and every error within 2^20, and
// their products with a rate of at most 2^10 fit.
#include "codecs/packed-model/predictor.hpp"

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/packed-model/predictor.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace packed::HWY_NAMESPACE {

HWY_INLINE std::int32_t scaled(std::int32_t number, std::int32_t gain) {
  return (number * gain + 2048) >> 12;
}

void add_factor(std::uint16_t weight, const std::int8_t* HWY_RESTRICT by_lane, std::size_t count,
                std::uint16_t* HWY_RESTRICT sums) {
  for (std::size_t lane = 0; lane < count; ++lane) {
    sums[lane] = static_cast<std::uint16_t>(sums[lane] + weight * by_lane[lane]);
  }
}

void classify_lanes(Predictor::Lanes& lanes, int centre_gain, int level_gain, int distance,
                    std::uint16_t* HWY_RESTRICT classes) {
  const std::size_t count = lanes.mean.size();
  const std::uint8_t* HWY_RESTRICT peaks = lanes.peaks.data();
  std::uint8_t* HWY_RESTRICT watches = lanes.watches.data();
  for (std::size_t lane = 0; lane < count; ++lane) {
    watches[lane] =
        static_cast<std::uint8_t>(peaks[lane] * kDistances + (peaks[lane] == 3 ? 0 : distance));
  }
  const std::uint16_t* HWY_RESTRICT factored = lanes.factored.data();
  const std::int32_t* HWY_RESTRICT means = lanes.mean.data();
  const std::int32_t* HWY_RESTRICT spreads = lanes.spread.data();
  for (std::size_t lane = 0; lane < count; ++lane) {
    const int mean = 8 * static_cast<std::int16_t>(factored[lane]) + means[lane];
    const int centre = scaled(mean >> 6, centre_gain) + kCentres / 2;
    const int level = scaled(spreads[lane] >> 6, level_gain);
    const int above = centre < 0 ? 0 : centre;
    const int both = (above < kCentres ? above : kCentres - 1) * kLevels +
                     (level < kLevels ? level : kLevels - 1);
    classes[lane] = static_cast<std::uint16_t>(both * kWatches + watches[lane]);
  }
}

void note_peaks(const std::uint8_t* HWY_RESTRICT codes, std::uint8_t low, std::uint8_t high,
                std::size_t count, std::uint8_t* HWY_RESTRICT peaks) {
  for (std::size_t lane = 0; lane < count; ++lane) {
    peaks[lane] |=
        static_cast<std::uint8_t>((codes[lane] <= low ? 1 : 0) | (codes[lane] >= high ? 2 : 0));
  }
}

void learn_lanes(Predictor::Lanes& lanes, int narrowing, int mean_rate, int spread_rate,
                 int lane_rate) {
  const std::size_t count = lanes.mean.size();
  const std::int16_t* HWY_RESTRICT values = lanes.values.data();
  const std::uint16_t* HWY_RESTRICT factored = lanes.factored.data();
  std::int32_t* HWY_RESTRICT means = lanes.mean.data();
  std::int32_t* HWY_RESTRICT spreads = lanes.spread.data();
  std::int32_t* HWY_RESTRICT lane_spreads = lanes.lane_spread.data();
  for (std::size_t lane = 0; lane < count; ++lane) {
    const int error = (values[lane] * narrowing >> 1) -
                      8 * static_cast<std::int16_t>(factored[lane]) - means[lane];
    const int size = error < 0 ? -error : error;
    means[lane] += scaled(error, mean_rate);
    spreads[lane] += scaled(size - spreads[lane], spread_rate);
    lane_spreads[lane] += scaled(size - lane_spreads[lane], lane_rate);
  }
}

}  // namespace packed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace packed {
namespace {

/// The format's trust in the usual spread as that of a lane.
constexpr unsigned kLaneTrust = 64;

/// In 4096ths, the share of the next value in a running mean that has `seen` behind it.
int rate_after(std::size_t seen) {
  return 4096 / static_cast<int>(std::min<std::size_t>(seen, kMostTrust) + 1);
}

}  // namespace

HWY_EXPORT(add_factor);
HWY_EXPORT(classify_lanes);
HWY_EXPORT(note_peaks);
HWY_EXPORT(learn_lanes);

Predictor::Predictor(const Model& model) : model_(model) {
  const std::size_t count = model.shape.lanes;
  for (unsigned code = 0; code <= model.alphabet.top(); ++code) {
    values_[code] = static_cast<std::int16_t>(model.value(code));
  }
  lanes_.factored.resize(count);
  lanes_.lane_spread.assign(count, static_cast<std::int32_t>(128 * model.usual));
  lanes_.watches.resize(count);
  lanes_.values.resize(count);
}

void Predictor::classify(std::uint16_t* classes) {
  const std::size_t count = model_.shape.lanes;
  if (step_ == 0 || place_in_group() == 0) {
    lanes_.mean.assign(count, 0);
    lanes_.spread = lanes_.lane_spread;
    lanes_.peaks.assign(count, 0);
  }
  const Factors& factors = model_.factors;
  std::ranges::fill(lanes_.factored, 0);
  for (std::size_t k = 0; k < factors.gains.size(); ++k) {
    const auto weight = static_cast<std::uint16_t>(factors.gains[k] *
                                                   factors.by_step[k * model_.shape.steps + step_]);
    if (weight == 0) continue;
    HWY_DYNAMIC_DISPATCH(add_factor)
    (weight, &factors.by_lane[k * count], count, lanes_.factored.data());
  }
  const int narrowing = model_.narrowing(step_);
  const int centre_gain = static_cast<int>(model_.centre_unit) * narrowing >> 8;
  const int level_gain = (kUsualLevel << 19) / (static_cast<int>(model_.usual) * narrowing);
  const int distance =
      static_cast<int>(entropy::width_of(model_.groups.steps - place_in_group())) - 1;
  HWY_DYNAMIC_DISPATCH(classify_lanes)
  (lanes_, centre_gain, std::min(level_gain, 0xFFFF), std::min(distance, kDistances - 1), classes);
}

void Predictor::classify_lows(const std::uint8_t* highs, std::uint16_t* classes) const {
  const std::uint8_t* watches = lanes_.watches.data();
  for (std::size_t lane = 0; lane < model_.shape.lanes; ++lane) {
    const int high = highs[lane];
    const int watch = high == 0 ? 1 + watches[lane] : high == 15 ? 1 + kWatches + watches[lane] : 0;
    classes[lane] = static_cast<std::uint16_t>(high * kLowWatches + watch);
  }
}

void Predictor::learn(const std::uint8_t* codes) {
  const Groups& groups = model_.groups;
  const std::size_t count = model_.shape.lanes;
  std::transform(codes, codes + count, lanes_.values.data(),
                 [this](std::uint8_t code) { return values_[code]; });
  HWY_DYNAMIC_DISPATCH(note_peaks)
  (codes, static_cast<std::uint8_t>(groups.low), static_cast<std::uint8_t>(groups.high), count,
   lanes_.peaks.data());
  const std::size_t seen = place_in_group();
  HWY_DYNAMIC_DISPATCH(learn_lanes)
  (lanes_, model_.narrowing(step_), rate_after(seen + groups.mean_trust),
   rate_after(seen + groups.spread_trust), rate_after(step_ + kLaneTrust));
  ++step_;
}

}  // namespace packed
#endif
