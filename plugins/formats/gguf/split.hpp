#pragma once

#include <weightmill/sdk/reader.hpp>

namespace gguf {

/// If `path` names a part of a split model, checks that the model is whole.
void check_split(std::string_view path, const wm::Linking& linking);

}  // namespace gguf
