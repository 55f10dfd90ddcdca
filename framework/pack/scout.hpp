#pragma once

#include "pack/plan.hpp"

namespace weightmill {

struct Scouting {
  bool has_repeats;   ///< Some chunks repeat bytes of others, up to the window before them.
  bool has_patterns;  ///< Some repeat anything at all, even single words of their own.
  bool is_mostly_plain = false;  ///< Three quarters of them show no pattern.
  /// A type that so many have, if it shows none at all. The name is the catalog's.
  const char* plain_type = nullptr;
};

/// Samples these chunks, which are in order. It reads about a window's length, whatever their size.
Scouting scout(std::span<const PlannedChunk* const> chunks, u64 window, const Input& input,
               Run& run);

}  // namespace weightmill
