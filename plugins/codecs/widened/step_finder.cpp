#include "codecs/widened/step_finder.hpp"

#include <bitset>

#include "codecs/widened/scheme.hpp"

namespace widened {

StepFinder::StepFinder() {
  // Up to six bits a quantiser may leave many codes unused. With more, it uses the whole range.
  for (int steps = 1; steps < 64; ++steps) steps_.add(steps);
  for (const int steps : {127, 255, 254, 253}) steps_.add(steps);
}

bool StepFinder::find(std::span<const Bounds> numbers, double error, wm::Buffer codes,
                      const std::function<bool(double)>& accepts) {
  const auto [least, greatest] = std::ranges::minmax(numbers, {}, &Bounds::low);
  const double origin = least.middle();
  const double range = greatest.middle() - origin;
  const double slack = std::max(least.reach(), greatest.reach()) + error * range;
  return steps_.find(false, [&](double steps) {
    const double step = range / steps;
    const double inverse = range > 0 ? steps / range : 0;
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const double distance = numbers[i].middle() - origin;
      const double code = nearest_integer(distance * inverse);
      if (std::abs(distance - code * step) > slack + numbers[i].reach()) return false;
      codes[i] = static_cast<std::uint8_t>(code);
    }
    return accepts(steps);
  });
}

Bounds StepFinder::step_bounds(std::span<const Bounds> numbers, wm::Bytes codes) {
  std::bitset<kCodes> is_seen;
  levels_.clear();
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (!is_seen[codes[i]]) levels_.emplace_back(codes[i], numbers[i]);
    is_seen[codes[i]] = true;
  }
  if (levels_.size() == 1) return {0, 0};
  Bounds step = kUnbounded;
  for (auto one = levels_.begin(); one != levels_.end() && !step.is_empty(); ++one) {
    for (auto other = levels_.begin(); other != one; ++other) {
      const Bounds apart{one->second.low - other->second.high,
                         one->second.high - other->second.low};
      step.intersect(apart.times(1 / (one->first - other->first)));
    }
  }
  return step;
}

Bounds offset_bounds(std::span<const Bounds> numbers, wm::Bytes codes, double step) {
  Bounds offset = kUnbounded;
  for (std::size_t i = 0; i < numbers.size(); ++i)
    offset.intersect(numbers[i].less(step * codes[i]));
  return offset;
}

}  // namespace widened
