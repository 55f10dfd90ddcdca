// Data that is pieced together from a large stock of short phrases, such as the vectors of a
// codebook. A forecast's windows are too few to meet a phrase twice, and its copies too long.
#pragma once

#include "os/memory.hpp"

namespace weightmill {

/// A search compares the starts of so many equal parts, and finds nothing in fewer bytes than this.
inline constexpr u64 kPhraseStretches = 4;
inline constexpr u64 kLeastForPhrases = 32 * kKiB;

/// What a coder that finds repeats up to `reach` back would make of data like `bytes`, if counting
/// bytes gives `by_bytes`. It is no more than that. It takes some tens of microseconds.
u64 size_by_phrases(Bytes bytes, u64 reach, u64 by_bytes, Arena& scratch);

}  // namespace weightmill
