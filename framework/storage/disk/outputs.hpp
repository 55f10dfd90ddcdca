// Outputs on a disk.
#pragma once

#include "storage/output.hpp"

namespace weightmill {

std::unique_ptr<Output> open_file_output(const std::string& path, const OutputRules& rules);
std::unique_ptr<Output> open_folder_output(const std::string& path, const OutputRules& rules);

/// Fails if a file that is at `path` may not be replaced.
void check_file_replaceable(const std::string& path, const OutputRules& rules);

}  // namespace weightmill
