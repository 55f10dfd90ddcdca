// Many near copies of one small tensor. The difference of two holds the changes of both, but a
// coder that is lent several copies takes each stretch from one that is right.
#pragma once

#include "pack/relations/relations.hpp"

namespace weightmill {

/// Gives such twins their `kin`, within the recipe's window and depth.
void add_kin(const Recipe& recipe, const Catalog& catalog, Relations& relations);

}  // namespace weightmill
