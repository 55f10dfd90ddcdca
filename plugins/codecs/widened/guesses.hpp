#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace widened {

/// Guesses at the code of a group's extreme. A quantiser gives it the same few codes again and
/// again, so those that have been right most often come first.
class Guesses {
 public:
  struct Guess {
    double value;
    std::size_t successes = 0;
  };

  void add(double value) { guesses_.push_back({value}); }

  /// Tries them in turn until `fits` is true of one.
  template <class Fits>
  bool find(bool only_proven, Fits fits) {
    for (std::size_t index = 0; index < guesses_.size(); ++index) {
      if (only_proven && guesses_[index].successes == 0) break;
      if (!fits(guesses_[index].value)) continue;
      ++guesses_[index].successes;
      for (; index > 0 && guesses_[index].successes > guesses_[index - 1].successes; --index) {
        std::swap(guesses_[index], guesses_[index - 1]);
      }
      return true;
    }
    return false;
  }

 private:
  std::vector<Guess> guesses_;
};

}  // namespace widened
