// Gathers the terms of the groups, superblock by superblock. Where a superblock's scales or offsets
// are small multiples of one factor, finding that is the same problem as finding a group's scale.
#pragma once

#include "codecs/widened/group_fitter.hpp"
#include "codecs/widened/model.hpp"

namespace widened {

struct FittedGroup {
  std::span<const Pattern> patterns;
  wm::Bytes codes;
  Fit fit;
};

/// Builds the list of one of the two terms.
class Factoriser {
 public:
  enum class Term { kScale, kOffset };

  Factoriser(Term term, const Scheme& scheme, GroupFitter& fitter)
      : term_(term), scheme_(scheme), fitter_(fitter) {}

  /// It may move the groups' terms within their bounds, so scales go first.
  void add(std::span<FittedGroup> superblock);
  Factored finish();

 private:
  [[nodiscard]] bool is_worth_trying(std::size_t groups) const;
  bool factorise(std::span<FittedGroup> superblock);
  std::optional<Fit> moved(const FittedGroup& group, float term);

  Term term_;
  const Scheme& scheme_;
  GroupFitter& fitter_;
  ScaleFinder finder_;
  Factored list_;
  std::size_t successes_ = 0;
  std::vector<Bounds> bounds_;
  std::vector<std::uint8_t> multiples_;
  std::vector<Fit> fits_;
};

}  // namespace widened
