#include "codecs/widened/glance.hpp"

#include <array>

namespace widened {
namespace {

constexpr std::size_t kRun = 32;
constexpr std::size_t kRuns = 12;
/// Gaussian BF16 has 11 pairs in so many runs, give or take 3.3.
constexpr unsigned kFewestPairs = 26;

/// The pairs whose magnitudes lie `gap` patterns apart.
/// Zeros do not count, since pruning makes those too. Nor do runs of one sign: those are scales or
/// norms, which are often equal just because they lie close together.
unsigned count_pairs(std::span<const Pattern, kRun> run, Pattern sign, std::uint16_t gap) {
  Pattern differences = 0;
  for (const Pattern pattern : run) differences |= pattern ^ run[0];
  if ((differences & sign) == 0) return 0;
  // Each number meets those up to half the run after it, in a ring: so each pair meets once, and
  // the few opposite ones twice.
  std::array<std::uint16_t, 2 * kRun> ring{};
  for (std::size_t i = 0; i < kRun; ++i) {
    const Pattern magnitude = run[i] & ~sign;
    ring[i] = ring[i + kRun] = static_cast<std::uint16_t>(magnitude ^ magnitude >> 16);
  }
  std::array<std::uint16_t, kRun> equals{};
  for (std::size_t distance = 1; distance <= kRun / 2; ++distance) {
    for (std::size_t i = 0; i < kRun; ++i)
      equals[i] += std::uint16_t{ring[i] == static_cast<std::uint16_t>(ring[i + distance] + gap)};
  }
  unsigned pairs = 0;
  for (std::size_t i = 0; i < kRun; ++i) pairs += ring[i] != 0 ? equals[i] : 0;
  return pairs;
}

unsigned sample_pairs(const Matrix& matrix, wm::Bytes chunk, std::uint16_t gap) {
  // Missing the cache takes the most time, so runs lie side by side: in few places, and down the
  // columns in just one.
  const bool is_transposed = matrix.columns != 0;
  const std::size_t together = is_transposed ? kRuns : kRuns / 4;
  unsigned pairs = 0;
  for (std::size_t index = 0; index < kRuns; ++index) {
    const std::size_t eighths = 2 * (index / together) + 1;
    std::size_t first = (matrix.count / kRun * eighths / 8 + index % together) * kRun;
    if (is_transposed) {
      const std::size_t column = (matrix.columns / 2 + index) % matrix.columns;
      first = column * matrix.rows() + (matrix.rows() - kRun) / 2 / kRun * kRun;
    }
    std::array<Pattern, kRun> run{};
    load(matrix, chunk, matrix.type, first, run);
    pairs += count_pairs(run, sign_of(matrix.type), gap);
  }
  return pairs;
}

}  // namespace

// Numbers that merely lie close together, as signed scales do, are neighbours as often as equals.
bool looks_quantised(const Matrix& matrix, wm::Bytes chunk) {
  const unsigned equals = sample_pairs(matrix, chunk, 0);
  return equals >= kFewestPairs && equals >= kFewestPairs / 2 + 2 * sample_pairs(matrix, chunk, 1);
}

}  // namespace widened
