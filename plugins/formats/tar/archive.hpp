// The three ways through a .mill archive.
#pragma once

#include <weightmill/sdk/archive.hpp>
#include <weightmill/sdk/writer.hpp>

namespace mill {

/// A tar header states its member's size, so a pack waits in memory until it is complete.
inline constexpr std::uint64_t kPackSize = std::uint64_t{20} << 20;

void write_archive(const wm::Writing& writing);
/// Fails at the first damage.
void read_archive(const wm::Source& source, const wm::Contents& out);
/// Reports all that is intact.
void salvage_archive(const wm::Source& source, const wm::Contents& out);

}  // namespace mill
