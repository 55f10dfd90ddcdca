// Sorts each code into a class, from the model and the steps before it.
//
// A class has three parts. The *centre* is the predicted mean: that of the factors, and the running
// mean of what they missed in the group. The *level* is the predicted spread: the step's, times the
// running one of the group, which starts from the lane's. The *watch* says which peaks the group
// has had, and how few codes are left to be one.
#pragma once

#include "codecs/packed-model/model.hpp"

namespace packed {

inline constexpr int kCentres = 15;
inline constexpr int kLevels = 24;
inline constexpr int kUsualLevel = 14;
/// The codes that are left in a group count by their logarithm, in this many buckets.
inline constexpr int kDistances = 7;
/// No peak yet, the low or the high one, at each distance; or both.
inline constexpr int kWatches = 3 * kDistances + 1;
/// The low nibble of an 8-bit code depends on the watch only if the high one is that of a peak.
inline constexpr int kLowWatches = 1 + 2 * kWatches;

class Predictor {
 public:
  /// What is known of each lane. Means and spreads are 128 times a value, over the step's spread.
  struct Lanes {
    std::vector<std::uint16_t> factored;  ///< An eighth of the factors' mean, modulo 2^16.
    std::vector<std::int32_t> mean, spread, lane_spread;
    std::vector<std::uint8_t> peaks;  ///< Bit 0 for a low one, and bit 1 for a high one.
    std::vector<std::uint8_t> watches;
    std::vector<std::int16_t> values;
  };

  explicit Predictor(const Model& model);

  /// The classes of the next step's codes, or of their high nibbles if they have eight bits.
  void classify(std::uint16_t* classes);
  /// The classes of its low nibbles.
  void classify_lows(const std::uint8_t* highs, std::uint16_t* classes) const;
  /// Takes the step's codes, and goes on to the next.
  void learn(const std::uint8_t* codes);

 private:
  [[nodiscard]] std::size_t place_in_group() const {
    return (step_ + model_.groups.phase) % model_.groups.steps;
  }

  const Model& model_;
  std::array<std::int16_t, 256> values_{};
  Lanes lanes_;
  std::size_t step_ = 0;
};

}  // namespace packed
