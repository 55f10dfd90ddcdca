// Holds a library's plugins to the contract in abi.h, as `weightmill plugins check` does.
#pragma once

#include <weightmill/weightmill.hpp>

#pragma GCC visibility push(default)
namespace weightmill {

struct PluginCheckRequest {
  std::string library = {};
  std::vector<std::string> plugins = {};   ///< Empty: all.
  std::vector<std::string> settings = {};  ///< Each as PLUGIN.PARAM=VALUE, in place of a default.
  std::vector<std::string> samples = {};   ///< Small valid files, and URLs for storages.
  std::uint64_t timeout_seconds = 30;      ///< For one case.
  /// Called a few times a second. It may throw to stop the work.
  std::function<void()> poll = [] {};
};

/// How one plugin did in one of its roles.
struct PluginVerdict {
  std::string plugin;
  std::string kind;
  std::uint64_t cases = 0;     ///< 0 for a kind that has no checks.
  std::uint64_t accepted = 0;  ///< The cases that it did not decline.
  std::string failed_case = {};
  std::string cause = {};  ///< Empty unless it failed.
  std::vector<std::string> notes = {};
};

/// The library is only ever loaded in forked processes, so whatever it does ends in a verdict.
std::vector<PluginVerdict> check_plugins(const PluginCheckRequest& request);

}  // namespace weightmill
#pragma GCC visibility pop
