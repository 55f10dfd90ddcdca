// Finds chunks that draw on one stock of short phrases, such as tensors that share a codebook.
// Landmarks are too long to show that, and each chunk alone would spell the whole stock anew.
#pragma once

#include "pack/plan.hpp"

namespace weightmill {

/// For each such chunk, earlier ones that hold the stock, by their numbers in the plan.
using Stocks = std::map<const PlannedChunk*, std::vector<u64>>;

/// It reads some KiB for each window's length of `chunks`, which are in order.
Stocks find_stocks(std::span<const PlannedChunk* const> chunks, const Recipe& recipe,
                   const Input& input, const Plan& plan, Run& run);

}  // namespace weightmill
