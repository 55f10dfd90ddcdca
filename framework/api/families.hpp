// What a conversion does about families.
#pragma once

#include "api/conversion.hpp"

namespace weightmill {

/// False if there is no family, or if it was named only to find what the input needs.
bool joins_family(const Conversion& conversion, const ConvertRequest& request, Run& run);
/// Locks the family and chooses the bases.
void join_family(Conversion& conversion, const ConvertRequest& request, bool has_named_base,
                 Run& run);

/// Fails if any of `places` is an archive that others in its folder need. If those were packed with
/// a named base and no family is named, it only warns: any copy of that base will do for them, and
/// there may be one anywhere. With `for_good`, that stays so until the locks end.
std::vector<HeldLock> check_replacing(const std::vector<Place>& places, bool for_good, Run& run);

}  // namespace weightmill
