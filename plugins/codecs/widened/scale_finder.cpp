#include "codecs/widened/scale_finder.hpp"

#include <numeric>

namespace widened {
namespace {

constexpr int kLargestInteger = 255;

}  // namespace

ScaleFinder::ScaleFinder(std::span<const float> levels) : levels_(levels) {
  if (levels.empty()) {
    for (int integer = 1; integer <= kLargestInteger; ++integer) extremes_.add(integer);
    return;
  }
  zero_ = static_cast<int>(std::ranges::lower_bound(levels, 0.0F) - levels.begin());
  for (std::size_t i = 1; i < levels.size(); ++i)
    midpoints_.push_back((levels[i - 1] + levels[i]) / 2);
  // That is all of a 4-bit table. Further down, FP8 has the same levels but for a power of two.
  constexpr std::size_t kOutermost = 8;
  for (std::size_t i = 0; i < std::min(kOutermost, levels.size()); ++i) {
    if (levels[i] < 0) extremes_.add(levels[i]);
    if (levels[levels.size() - 1 - i] > 0) extremes_.add(levels[levels.size() - 1 - i]);
  }
}

// In 16 bits, a large number may lie as near to the next level as to its own until the small ones,
// whose levels are beyond doubt, have narrowed the scale. Zeros tell nothing, and are left out.
void ScaleFinder::sort_roughly(std::span<const Bounds> numbers, double largest) {
  order_.resize(numbers.size() + 1);
  std::size_t count = 0;
  double floor = 0;
  for (const double ceiling : {largest / 4, largest}) {
    for (std::uint32_t i = 0; i < numbers.size(); ++i) {
      const double magnitude = std::abs(numbers[i].middle());
      order_[count] = i;
      count += static_cast<int>(magnitude > floor) & static_cast<int>(magnitude <= ceiling);
    }
    floor = ceiling;
  }
  order_.resize(count);
}

int ScaleFinder::nearest_level(double quotient) const {
  std::size_t first = 0;
  for (std::size_t left = midpoints_.size(); left > 1; left -= left / 2) {
    first += midpoints_[first + left / 2] < quotient ? left / 2 : 0;
  }
  return static_cast<int>(first) + (midpoints_[first] < quotient ? 1 : 0);
}

bool ScaleFinder::fits(std::span<const Bounds> numbers, Bounds& scale) {
  // Renewing the inverse at every number would make each wait for the last.
  constexpr std::size_t kRenewal = 4;
  double inverse = 0;
  for (std::size_t done = 0; done < order_.size(); ++done) {
    if (done % kRenewal == 0) inverse = 1 / scale.middle();
    const Bounds& number = numbers[order_[done]];
    const double quotient = number.middle() * inverse;
    const int code =
        levels_.empty() ? static_cast<int>(nearest_integer(quotient)) : nearest_level(quotient);
    chosen_[order_[done]] = code - zero_;
    const double level = levels_.empty() ? code : double{levels_[code]};
    if (level == 0) {
      if (!number.holds(0)) return false;
      continue;
    }
    scale.intersect(number.times(1 / level));
    if (scale.is_empty()) return false;
  }
  return true;
}

bool ScaleFinder::write_integers(Found& found, wm::Buffer codes) {
  int divisor = 0;
  for (std::size_t i = 0; i < chosen_.size() && divisor != 1; ++i)
    divisor = std::gcd(divisor, chosen_[i]);
  if (divisor > 1) {
    for (int& integer : chosen_) integer /= divisor;
    found.scale = found.scale.times(divisor);
  }
  int least = 0;
  int most = 0;
  for (std::size_t i = 0; i < codes.size(); ++i) {
    least = std::min(least, chosen_[i]);
    most = std::max(most, chosen_[i]);
    codes[i] = static_cast<std::uint8_t>(chosen_[i]);
  }
  if (least < INT8_MIN || most > INT8_MAX) found.depth = static_cast<std::uint8_t>(-least);
  return most - least <= kLargestInteger;
}

std::optional<ScaleFinder::Found> ScaleFinder::find(std::span<const Bounds> numbers, int sign,
                                                    bool only_proven, wm::Buffer codes) {
  const Bounds extreme = *std::ranges::max_element(
      numbers, {}, [](const Bounds& number) { return std::abs(number.middle()); });
  Found found{{0, 0}, -INT8_MIN};
  if (extreme.holds(0)) {
    std::ranges::fill(codes, static_cast<std::uint8_t>(zero_));
    return found;
  }
  sort_roughly(numbers, std::abs(extreme.middle()));
  chosen_.assign(numbers.size(), 0);
  const double direction = sign == 0 || sign * extreme.low < 0 ? -1 : 1;  // Of the extreme's level.
  const bool is_found = extremes_.find(only_proven, [&](double guess) {
    if (!levels_.empty() && sign != 0 && guess * direction < 0) return false;
    found = {extreme.times((levels_.empty() ? direction : 1) / guess), -INT8_MIN};
    if (!fits(numbers, found.scale)) return false;
    if (levels_.empty()) return write_integers(found, codes);
    std::ranges::transform(chosen_, codes.begin(),
                           [&](int code) { return static_cast<std::uint8_t>(code + zero_); });
    return true;
  });
  return is_found ? std::optional(found) : std::nullopt;
}

}  // namespace widened
