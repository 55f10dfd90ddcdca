// Dismisses ordinary weights in a few microseconds. Within a group, quantised numbers are often
// equal: in 32 numbers of 8 bits about three pairs are, and in 32 of BF16 not even one.
#pragma once

#include "codecs/widened/numbers.hpp"

namespace widened {

/// Whether numbers that follow one another, in the matrix's order, are often equal in magnitude.
/// There must be 2,048 of them or more, and 32 in a column.
bool looks_quantised(const Matrix& matrix, wm::Bytes chunk);

}  // namespace widened
