// Deleting the files that were packed.
#pragma once

#include "api/conversion.hpp"

namespace weightmill {

/// Before anything is written: fails if it is known that the sources could not be deleted.
void check_removal(const Conversion& conversion, const ConvertRequest& request, Run& run);

/// Fails if the input looks like what an earlier run left of the archive or volumes at `outputs`.
/// To replace those would lose the files that it deleted.
void refuse_remains(const Input& input, const Names& outputs, Run& run);

/// Once `outputs` are synced: verifies them in full, and fails unless the sources may go.
void remove_sources(const Input& input, const ConvertRequest& request, const Names& outputs,
                    Options options, Run& run);

}  // namespace weightmill
