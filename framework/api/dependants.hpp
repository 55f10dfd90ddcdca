// Which archives would no longer restore if some files were deleted or replaced.
#pragma once

#include "model/family.hpp"

namespace weightmill {

struct Loss {
  std::string sentence;
  bool is_in_family;  ///< If not, the dependant was packed with a named base, or is unknown.
};

enum class Search {
  kQuick,    ///< Among the members alone.
  kThorough  ///< Also in wrapped archives. One that cannot be read counts as a dependant.
};

/// Looks in the folder of each doomed archive, and counts on no twin to stand in for it.
std::vector<Loss> losses_of(const std::vector<Place>& doomed, Search search, Run& run);
/// The same, for what is no member of one family: wrapped archives, and any that cannot be read.
std::vector<Loss> losses_outside(Family& family, const std::vector<const Member*>& doomed,
                                 const Names& doomed_names, Run& run);
/// Waits until nobody packs into, or removes from, the folders of those that are archives.
std::vector<HeldLock> lock_families_of(const std::vector<Place>& doomed, Run& run);

/// A sentence, if one of its files lies in a mount: nothing tells what that file depends on.
std::optional<std::string> doubt_of_mounts(const Input& input);

/// The files that an input has opened.
std::vector<Place> places_of(const Input& input, const Host& host);

}  // namespace weightmill
