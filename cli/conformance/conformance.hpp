// `weightmill plugins check`: holds a library's plugins to the contract in abi.h.
#pragma once

#include <functional>

#include "base/text.hpp"

namespace weightmill::conformance {

struct Request {
  std::string library;
  Names plugins;  ///< Empty: all.
  Names sets;     ///< "plugin.parameter=value", in place of defaults.
  Names samples;  ///< Valid files for readers.
  u64 timeout_seconds;
  /// Called a few times a second. It may throw to stop the work.
  std::function<void()> poll;
};

/// How one plugin did in one of its roles.
struct Verdict {
  std::string plugin;
  std::string kind;
  u64 cases = 0;     ///< 0 for a kind that has no checks.
  u64 accepted = 0;  ///< The cases that it did not decline.
  std::string failed_case = {};
  std::string cause = {};  ///< Empty unless it failed.
  Names notes = {};
};

/// The library is only ever loaded in child processes, so whatever it does ends in a verdict.
std::vector<Verdict> check_library(const Request& request);

}  // namespace weightmill::conformance
