#include "codecs/widened/tables.hpp"

#include <algorithm>
#include <cmath>

#include "support/float-types/fp8.hpp"
#include "support/float-types/nf4.hpp"
#include "support/ggml/levels.hpp"

namespace widened {
namespace {

std::vector<float> levels_of(const float_types::FloatType& type) {
  std::vector<float> levels{0};
  for (const float value : float_types::fp8_values(type)) {
    if (std::isfinite(value) && value != 0) levels.push_back(value);
  }
  std::ranges::sort(levels);
  return levels;
}

}  // namespace

std::vector<Table> known_levels(Number number) {
  std::vector<float> nf4(float_types::kNf4.begin(), float_types::kNf4.end());
  std::vector<Table> tables{{nf4},
                            {{ggml::kNonLinearLevels.begin(), ggml::kNonLinearLevels.end()}, true},
                            {levels_of(float_types::kE4m3)},
                            {levels_of(float_types::kE5m2)}};
  if (number == Number::kF32) return tables;
  // In 16-bit arithmetic the table is rounded too.
  for (float& level : nf4) level = rounded(number, level);
  tables.push_back({nf4});
  return tables;
}

}  // namespace widened
