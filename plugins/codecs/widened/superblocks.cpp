#include "codecs/widened/superblocks.hpp"

namespace widened {

// Once many have failed, only a few more are tried.
bool Factoriser::is_worth_trying(std::size_t groups) const {
  constexpr std::size_t kFewestGroups = 8;
  constexpr std::size_t kPatience = 16;
  const std::size_t seen = list_.factors.size();
  return groups >= kFewestGroups && (seen < kPatience + 4 * successes_ || seen % 64 == 0);
}

std::optional<Fit> Factoriser::moved(const FittedGroup& group, float term) {
  Fit fit = group.fit;
  float& held = term_ == Term::kScale ? fit.terms.scale : fit.terms.offset;
  if (minifloat::bits_of(held) == minifloat::bits_of(term)) return fit;
  if (!std::isfinite(term)) return std::nullopt;
  held = term;
  if (term_ == Term::kScale && has_offsets(scheme_.method)) {
    const auto offset = shortest_in(fitter_.offsets_for(term, group.patterns, group.codes));
    if (offset) fit.terms.offset = *offset;
  }
  fit.misses = fitter_.count_misses(fit.terms, group.patterns, group.codes);
  return fit;
}

bool Factoriser::factorise(std::span<FittedGroup> superblock) {
  bounds_.clear();
  for (const auto& [patterns, codes, fit] : superblock) {
    const Bounds bounds =
        term_ == Term::kScale ? fit.scale : fitter_.offsets_for(fit.terms.scale, patterns, codes);
    bounds_.push_back(bounds.is_empty() ? Bounds{fit.terms.offset, fit.terms.offset} : bounds);
  }
  multiples_.resize(superblock.size());
  const auto found = finder_.find(bounds_, 0, false, multiples_);
  const float factor = found ? shortest_in(found->scale).value_or(0) : 0;
  if (factor == 0 || found->depth != Terms().depth) return false;

  // The factor saves more than a few fixes cost.
  std::size_t allowed = superblock.size();
  fits_.clear();
  for (std::size_t i = 0; i < superblock.size(); ++i) {
    const std::optional<Fit> fit = moved(superblock[i], Factored::product(factor, multiples_[i]));
    allowed += superblock[i].fit.misses;
    if (!fit || fit->misses > allowed) return false;
    allowed -= fits_.emplace_back(*fit).misses;
  }
  for (std::size_t i = 0; i < superblock.size(); ++i) superblock[i].fit = fits_[i];
  list_.factors.push_back(factor);
  list_.multiples.insert(list_.multiples.end(), multiples_.begin(), multiples_.end());
  ++successes_;
  return true;
}

void Factoriser::add(std::span<FittedGroup> superblock) {
  if (is_worth_trying(superblock.size()) && factorise(superblock)) return;
  list_.factors.push_back(0);
  for (const FittedGroup& group : superblock) {
    list_.plain.push_back(term_ == Term::kScale ? group.fit.terms.scale : group.fit.terms.offset);
  }
}

Factored Factoriser::finish() {
  if (successes_ == 0) list_.factors.clear();
  return std::move(list_);
}

}  // namespace widened
