// Finds a scale of which some numbers, known only by their bounds, are all multiples.
//
// The largest must be the scale times some level, which leaves few scales to try. Each other number
// then has a nearest level, and narrows the scale's bounds. A wrong guess empties them at once.
#pragma once

#include <vector>

#include "codecs/widened/bounds.hpp"
#include "codecs/widened/guesses.hpp"

namespace widened {

class ScaleFinder {
 public:
  struct Found {
    Bounds scale;
    std::uint8_t depth;  ///< See Terms.
  };

  /// `levels` are in rising order, and must outlive it. With none, they are the integers.
  explicit ScaleFinder(std::span<const float> levels = {});

  /// `sign` is the scale's, 1 or -1, or 0 for either. An integer extreme is then negative, as in
  /// ggml. With `only_proven`, it tries no extreme that has not been right before.
  std::optional<Found> find(std::span<const Bounds> numbers, int sign, bool only_proven,
                            wm::Buffer codes);

 private:
  void sort_roughly(std::span<const Bounds> numbers, double largest);
  bool fits(std::span<const Bounds> numbers, Bounds& scale);
  [[nodiscard]] int nearest_level(double quotient) const;
  bool write_integers(Found& found, wm::Buffer codes);

  std::span<const float> levels_;
  std::vector<double> midpoints_;
  int zero_ = 0;  // The code of the first level that is not negative.
  Guesses extremes_;
  std::vector<std::uint32_t> order_;
  std::vector<int> chosen_;  // For each number: an integer, or a level's distance from that of 0.
};

}  // namespace widened
