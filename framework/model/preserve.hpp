// Modes, times and links: taking them from an input, and deciding which links may be made again.
#pragma once

#include "model/input.hpp"

namespace weightmill {

/// Gives the catalog the traits of the input's plain files and of the folders on their paths. A
/// link is kept if its target is among those, and else stands for what it leads to, which is noted.
void take_traits(Input& input, Notes& notes);

/// The catalog's traits, in which a link stays one only if it leads, within the catalog, to the
/// very files that are listed under its own path.
TraitsByPath restorable_traits(const Catalog& catalog);

/// For a share that is restored beside others. Each share has only some of the files behind a link
/// to a folder, so they could not agree on whether to make it.
void drop_links_to_folders(Catalog& catalog);

}  // namespace weightmill
