// Landmarks: hashes of a few places that the bytes themselves choose, so that a copy has the same
// ones as its source wherever it lies.
#pragma once

#include <vector>

#include "base/common.hpp"

namespace weightmill {

/// About so many bytes of noise have one landmark. Runs have none.
inline constexpr u64 kLandmarkSpacing = 256;

/// In rising order, each once. With a smaller `spacing` they are mostly the same, and more.
std::vector<u64> landmarks_of(Bytes bytes, u64 spacing);

}  // namespace weightmill
