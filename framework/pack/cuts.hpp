#pragma once

#include "pack/plan.hpp"

namespace weightmill {

/// Cuts each span into chunks of nearly equal size: whole rows if one fits, and else whole blocks.
/// A tensor that borrows is cut in step with its first creditor where it can be, so that reading
/// one of its chunks decodes one of those. Any earlier cuts are dropped.
void cut_into_chunks(Plan& plan, const Recipe& recipe);

void check_chunk_count(u64 count);

}  // namespace weightmill
