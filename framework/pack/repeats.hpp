// Finds the chunks that repeat bytes of earlier ones, whatever tensors or files those belong to.
// A coder of one long stream would see such repeats, and a coder of single chunks cannot.
#pragma once

#include "pack/plan.hpp"

namespace weightmill {

/// Sets the plan's scouting, and cuts patterned tensors anew. If `may_lend`, it lends
/// chunks what they repeat, and adds the references to the layout. Only if a sample shows repeats
/// is the whole input read.
void find_repeats(const Recipe& recipe, const Input& input, bool may_lend, Plan& plan, Run& run);

}  // namespace weightmill
