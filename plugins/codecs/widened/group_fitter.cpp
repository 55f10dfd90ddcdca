#include "codecs/widened/group_fitter.hpp"

#include "codecs/widened/fixes.hpp"

namespace widened {

bool GroupFitter::find_bounds(std::span<const Pattern> patterns) {
  bounds_.resize(patterns.size());
  return bounds_of(scheme_.number, patterns, bounds_);
}

std::size_t GroupFitter::count_misses(const Terms& terms, std::span<const Pattern> patterns,
                                      wm::Bytes codes) {
  predicted_.resize(patterns.size());
  evaluate(scheme_, terms, codes, predicted_.data());
  narrow(scheme_.number, predicted_);
  if (std::ranges::equal(predicted_, patterns)) return 0;
  std::size_t misses = 0;
  for (std::size_t i = 0; i < patterns.size(); ++i) {
    const std::uint8_t fix = fix_for(scheme_.number, predicted_[i], patterns[i]);
    misses += fix == kEscape ? 3 * width_of(scheme_.number) : fix != kExact ? 1 : 0;
  }
  return misses;
}

Bounds GroupFitter::offsets_for(float scale, std::span<const Pattern> patterns, wm::Bytes codes) {
  return find_bounds(patterns) ? offset_bounds(bounds_, codes, scale) : Bounds{0, 0};
}

// The code 0 gives a zero with the sign of the scale.
int GroupFitter::sign_for(std::span<const Pattern> patterns) const {
  if (!is_signed_) return 1;
  if (scheme_.method == Method::kLevels) return 0;
  const Pattern sign = sign_of(scheme_.number);
  const auto zero = std::ranges::find(patterns, 0U, [&](Pattern one) { return one & ~sign; });
  return zero == patterns.end() ? 0 : *zero == 0 ? 1 : -1;
}

std::optional<Fit> GroupFitter::fit_scale(std::span<const Pattern> patterns, wm::Buffer codes) {
  const int sign = sign_for(patterns);
  auto found = scales_.find(bounds_, sign, false, codes);
  std::optional<float> scale = found ? shortest_in(found->scale) : std::nullopt;
  if (!scale) {
    // Other arithmetic, such as a division by the inverse, moves some products by a pattern or two.
    // In 16 bits so much freedom would let anything fit some guess.
    const bool is_wide = scheme_.number == Number::kF32;
    for (Bounds& number : bounds_) number = number.widened(is_wide ? 6 : 2);
    found = scales_.find(bounds_, sign, !is_wide, codes);
    if (!found) return std::nullopt;
    scale = shortest_in(found->scale.widened(0.25));
    if (!scale) scale = shortest_in(found->scale);
    if (!scale) return std::nullopt;
  }
  const Terms terms{.scale = *scale == 0 && sign < 0 ? -0.0F : *scale, .depth = found->depth};
  return Fit{terms, found->scale, count_misses(terms, patterns, codes)};
}

// For exact products and one rounding, as in ggml.
std::optional<Fit> GroupFitter::solve_affine(std::span<const Pattern> patterns, wm::Bytes codes) {
  const Bounds scales = steps_.step_bounds(bounds_, codes);
  // A scale at the very edge of its bounds leaves the offset next to no room, so it comes last.
  for (const Bounds& choices : {scales.widened(63.0 / 64), scales}) {
    const std::optional<float> scale = shortest_in(choices);
    const auto offset = scale ? shortest_in(offset_bounds(bounds_, codes, *scale)) : std::nullopt;
    if (!offset) continue;
    const Terms terms{*scale, *offset};
    return Fit{terms, scales, count_misses(terms, patterns, codes)};
  }
  return std::nullopt;
}

// Where products are rounded too, the offset is one of the two extremes, and the scale is within a
// few patterns of the range over the steps.
std::optional<Fit> GroupFitter::guess_affine(std::span<const Pattern> patterns, double steps,
                                             wm::Buffer codes) {
  const Number arithmetic =
      scheme_.method == Method::kRoundedAffine ? scheme_.number : Number::kF32;
  const auto value = [&](Pattern pattern) { return value_of(scheme_.number, pattern); };
  const auto [least, greatest] = std::ranges::minmax(patterns, {}, value);
  const float range = value(greatest) - value(least);
  const Pattern nearest = pattern_of(arithmetic, range / static_cast<float>(steps));
  const auto mirror = [&] {
    for (std::uint8_t& code : codes) code = static_cast<std::uint8_t>(steps - code);
  };
  std::optional<Fit> best;
  for (const bool is_downwards : {false, true}) {
    for (const int move : {0, 1, -1, 2, -2}) {
      const float step = value_of(arithmetic, nearest + move);
      if (!std::isfinite(step)) continue;
      const Terms terms{is_downwards ? -step : step, value(is_downwards ? greatest : least)};
      const std::size_t misses = count_misses(terms, patterns, codes);
      if (!best || misses < best->misses) best = {terms, {terms.scale, terms.scale}, misses};
      if (misses == 0) return best;
    }
    mirror();
  }
  if (best && std::signbit(best->terms.scale)) mirror();
  return best;
}

std::optional<Fit> GroupFitter::fit_affine(std::span<const Pattern> patterns, wm::Buffer codes) {
  // Rounding a product moves it by this share at most, and the range too.
  const bool is_rounded = scheme_.method == Method::kRoundedAffine;
  const double error = !is_rounded ? 0x1p-22 : scheme_.number == Number::kF16 ? 0x1p-10 : 0x1p-7;
  // Numbers that are coarser than their range would pass for almost any count of steps.
  constexpr int kMostTries = 4;
  int tries = 0;
  std::optional<Fit> fit;
  const bool is_found = steps_.find(bounds_, error, codes, [&](double steps) {
    if (++tries > kMostTries) return false;
    fit = is_rounded ? std::nullopt : solve_affine(patterns, codes);
    if (!fit || fit->misses > 1) fit = guess_affine(patterns, steps, codes);
    return fit && fit->misses <= (tries == 1 ? patterns.size() : 0);
  });
  return is_found ? fit : std::nullopt;
}

std::optional<Fit> GroupFitter::fit_each(std::span<const Pattern> patterns, wm::Buffer codes) {
  if (!find_bounds(patterns)) return std::nullopt;
  return has_offsets(scheme_.method) ? fit_affine(patterns, codes) : fit_scale(patterns, codes);
}

// In a large group, it is quicker to fit each distinct number once.
std::optional<Fit> GroupFitter::fit(std::span<const Pattern> patterns, wm::Buffer codes) {
  constexpr std::size_t kLargeGroup = 128;
  if (patterns.size() < kLargeGroup || !distinct_.gather(patterns))
    return fit_each(patterns, codes);
  std::array<std::uint8_t, kCodes> theirs{};
  std::optional<Fit> fit =
      fit_each(distinct_.entries(), wm::Buffer(theirs).first(distinct_.entries().size()));
  if (!fit) return std::nullopt;
  distinct_.assign(patterns, codes);
  for (std::uint8_t& code : codes) code = theirs[code];
  if (fit->misses != 0) fit->misses = count_misses(fit->terms, patterns, codes);
  return fit;
}

}  // namespace widened
