// Recovers the terms and codes of one group after another. Whatever it finds is checked by the
// decoder's own arithmetic.
#pragma once

#include "codecs/widened/palette.hpp"
#include "codecs/widened/scale_finder.hpp"
#include "codecs/widened/scheme.hpp"
#include "codecs/widened/step_finder.hpp"

namespace widened {

struct Fit {
  Terms terms = {};
  Bounds scale = {0, 0};   ///< Any other within these may do as well.
  std::size_t misses = 0;  ///< What the fixes will cost, in about three bits each.
};

class GroupFitter {
 public:
  /// The scheme must outlive it, and is not kPalette. `is_signed` lets scales be negative.
  GroupFitter(const Scheme& scheme, bool is_signed)
      : scheme_(scheme), is_signed_(is_signed), scales_(scheme.levels), distinct_(scheme.number) {}

  std::optional<Fit> fit(std::span<const Pattern> patterns, wm::Buffer codes);
  /// See Fit::misses.
  std::size_t count_misses(const Terms& terms, std::span<const Pattern> patterns, wm::Bytes codes);
  /// Of the offset that goes with a scale.
  Bounds offsets_for(float scale, std::span<const Pattern> patterns, wm::Bytes codes);

 private:
  std::optional<Fit> fit_each(std::span<const Pattern> patterns, wm::Buffer codes);
  bool find_bounds(std::span<const Pattern> patterns);
  [[nodiscard]] int sign_for(std::span<const Pattern> patterns) const;
  std::optional<Fit> fit_scale(std::span<const Pattern> patterns, wm::Buffer codes);
  std::optional<Fit> fit_affine(std::span<const Pattern> patterns, wm::Buffer codes);
  std::optional<Fit> solve_affine(std::span<const Pattern> patterns, wm::Bytes codes);
  std::optional<Fit> guess_affine(std::span<const Pattern> patterns, double steps,
                                  wm::Buffer codes);

  const Scheme& scheme_;
  bool is_signed_;
  ScaleFinder scales_;
  StepFinder steps_;
  Palette distinct_;
  std::vector<Bounds> bounds_;
  std::vector<Pattern> predicted_;
};

}  // namespace widened
