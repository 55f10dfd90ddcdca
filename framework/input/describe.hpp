// Has the readers describe an input's files.
#pragma once

#include "input/input.hpp"

namespace weightmill {

struct DescribeRules {
  /// Whether damage in this file is only worth a warning.
  std::function<bool(u64 file)> tolerates;
  /// For a file that `file` refers to and the input lacks: WM_FILE_MISSING, WM_FILE_NOT_WANTED, or
  /// the index of a file that it has added. `name` is as `file` spells it.
  std::function<u64(u64 file, const std::string& name, const std::string& path)> fetch;
};

/// Describes these files and any that are fetched, then links their sets.
void describe_files(Input& input, std::vector<u64> files, const DescribeRules& rules, Run& run);

}  // namespace weightmill
