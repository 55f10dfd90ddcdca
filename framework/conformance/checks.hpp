// The checks for each kind of plugin. Each runs in a child process and throws at the first fault.
#pragma once

#include "conformance/child.hpp"
#include "conformance/data.hpp"
#include "loader/settings.hpp"
#include "loader/source_call.hpp"

namespace weightmill::conformance {

/// Every length up to this one is tried.
inline constexpr u64 kEveryLength = 300;

struct Variant {
  Settings settings;
  std::string label;  ///< To follow a case's name; empty for the given settings.
};

/// `settings`, then the same with each other value of each choice and flag, one at a time.
std::vector<Variant> variants_of(const Settings& settings);

struct Sample {
  std::string name;
  Data bytes;
};

inline void check_bid(std::uint32_t amount) {
  if (amount > kSureBid) fail(WM_FAULT, "it bid ", amount, ", and ", kSureBid, " is the most");
}

void check_step(const Settings& settings, Journal& journal);
void check_wrap(const Settings& settings, Journal& journal);
void check_reader(const Plugin& plugin, Role role, const std::vector<Sample>& samples,
                  Journal& journal);
void check_view(const Settings& settings, const std::vector<Sample>& samples, Journal& journal);
void check_writer(const Settings& settings, const std::vector<Sample>& samples, Journal& journal);
void check_relation(const Settings& settings, const std::vector<Sample>& samples, Journal& journal);
void check_convention(const Plugin& plugin, const std::vector<Sample>& samples, Journal& journal);
/// It reads those of the URLs that have its schemes.
void check_storage(const Plugin& plugin, const Names& urls, Journal& journal);

}  // namespace weightmill::conformance
