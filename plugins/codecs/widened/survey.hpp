// Finds how a chunk was quantised, by fitting each known method to a few groups of each size.
#pragma once

#include <optional>

#include "codecs/widened/scheme.hpp"

namespace widened {

struct Finding {
  Scheme scheme;
  bool is_signed;  ///< See GroupFitter.
  double bits;     ///< Roughly what a number will cost.
};

/// Where a chunk's numbers lie in their tensor.
struct Setting {
  std::size_t row_length;  ///< 0 if there are no rows.
  std::size_t position;
};

/// The cheapest scheme, if any would save much. `patterns` are the matrix's, as `number`.
std::optional<Finding> survey(const Matrix& matrix, Number number,
                              std::span<const Pattern> patterns, const Setting& setting);

}  // namespace widened
