#pragma once

#include "pack/plan.hpp"

namespace weightmill {

struct Scouting {
  bool has_repeats;   ///< Some chunks repeat bytes of others, up to the window before them.
  bool has_patterns;  ///< Some repeat anything at all, even single words of their own.
  /// Types that many probes met, with no pattern in any. The names are the catalog's.
  std::set<const char*> plain_types = {};
};

/// Samples these chunks, which are in order. It reads about a window's length, whatever their size.
Scouting scout(std::span<const PlannedChunk* const> chunks, u64 window, const Input& input,
               Run& run);

}  // namespace weightmill
