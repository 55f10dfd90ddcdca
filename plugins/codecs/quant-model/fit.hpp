// The encoder's estimates. They use integers alone, so that every machine writes the same bytes.
#pragma once

#include "codecs/quant-model/chunk.hpp"

namespace quant {

/// The mean and the spread of each column of weights.
Columns fit_columns(const Chunk& chunk, wm::Bytes blocks, const Scratch& scratch);

}  // namespace quant
