// Finds evenly spaced levels that some numbers, known only by their bounds, all lie on.
//
// The least and the greatest are some whole number of steps apart. Once that is guessed, every
// number has a code, and every two codes bound the step.
#pragma once

#include <functional>
#include <vector>

#include "codecs/widened/bounds.hpp"
#include "codecs/widened/guesses.hpp"

namespace widened {

class StepFinder {
 public:
  StepFinder();

  /// Offers `accepts` each number of steps that the numbers nearly fit, with their codes in
  /// `codes`, until it takes one. `error` is what else may have moved a number, as a share of the
  /// range.
  bool find(std::span<const Bounds> numbers, double error, wm::Buffer codes,
            const std::function<bool(double steps)>& accepts);

  /// Of the step, if the numbers are exactly a step times their codes plus an offset.
  Bounds step_bounds(std::span<const Bounds> numbers, wm::Bytes codes);

 private:
  Guesses steps_;
  std::vector<std::pair<double, Bounds>> levels_;
};

/// Of the offset, given the step.
Bounds offset_bounds(std::span<const Bounds> numbers, wm::Bytes codes, double step);

}  // namespace widened
