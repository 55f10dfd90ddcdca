#include "codecs/widened/scheme.hpp"

namespace widened {

std::vector<Group> Layout::groups(std::size_t count) const {
  std::vector<Group> all;
  all.reserve((line / group + 2) * (count / line));
  for (std::size_t first = 0; first < line; first += all.back().size)
    all.push_back(group_at(first));
  const std::size_t in_line = all.size();
  for (std::size_t index = 0; index < in_line * (count / line - 1); ++index) {
    all.push_back({all[index].first + line, all[index].size, all[index].opens_superblock});
  }
  return all;
}

void evaluate(const Scheme& scheme, const Terms& terms, wm::Bytes codes, Pattern* floats) {
  const auto each = [&](auto formula) {
    for (std::size_t i = 0; i < codes.size(); ++i)
      floats[i] = minifloat::bits_of(formula(codes[i]));
  };
  const float scale = terms.scale;
  const float offset = terms.offset;
  if (scheme.method == Method::kIntegers) {
    each([scale, depth = terms.depth](std::uint8_t code) {
      return scale * static_cast<float>(static_cast<std::uint8_t>(code + depth) - depth);
    });
  } else if (scheme.method == Method::kLevels) {
    each(
        [scale, levels = scheme.levels.data()](std::uint8_t code) { return scale * levels[code]; });
  } else if (scheme.method == Method::kAffine) {
    each([=](float code) { return scale * code + offset; });
  } else {
    each(
        [=, number = scheme.number](float code) { return rounded(number, scale * code) + offset; });
  }
}

}  // namespace widened
