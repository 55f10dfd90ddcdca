#pragma once

#include "pack/plan.hpp"

namespace weightmill {

/// Samples these chunks, which are in order. It reads about a window's length, whatever their size.
Scouting scout(std::span<const PlannedChunk* const> chunks, u64 window, const Input& input,
               Run& run);

/// Marks the long tensors that show a pattern, or in a small input all of them, for shorter chunks.
/// Returns whether there were any.
bool mark_patterned(const Recipe& recipe, const Input& input, bool is_small, Plan& plan, Run& run);

}  // namespace weightmill
