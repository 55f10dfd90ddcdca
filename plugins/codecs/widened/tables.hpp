#pragma once

#include <vector>

#include "codecs/widened/numbers.hpp"

namespace widened {

struct Table {
  std::vector<float> levels;  ///< In rising order.
  bool is_signed = false;     ///< Its scales may be negative.
};

/// The tables of levels that are tried. Those that are whole numbers but for
/// a factor, as FP4's are, need none. A record holds its own, so more can be added.
std::vector<Table> known_levels(Number number);

}  // namespace widened
