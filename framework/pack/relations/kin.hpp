// Many near copies of one small tensor. A twin's own changes are no help to another, so a delta
// spells both sets. A coder that is lent several copies takes each stretch from one that is right.
#pragma once

#include "pack/relations/relations.hpp"

namespace weightmill {

/// Gives such twins their `kin`, within the recipe's window and depth.
void add_kin(const Recipe& recipe, const Catalog& catalog, Relations& relations);

}  // namespace weightmill
