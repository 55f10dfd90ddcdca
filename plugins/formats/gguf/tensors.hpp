#pragma once

#include "formats/gguf/header.hpp"

namespace gguf {

/// Finds the type and the bytes of each record's tensor, and adds it to `out`.
void add_tensors(const Header& header, const wm::Source& source, const wm::Description& out);

}  // namespace gguf
