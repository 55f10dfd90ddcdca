// Where the members of a zip or zip64 file lie. Nothing is inflated.
#pragma once

#include <weightmill/sdk/source.hpp>

#include <map>
#include <string>

namespace pytorch::zip {

inline constexpr std::string_view kMagic = "PK\3\4";

struct Member {
  std::uint64_t header_offset;
  std::uint64_t size;
  bool stored;  ///< Neither compressed nor encrypted.
};

using Directory = std::map<std::string, Member, std::less<>>;

/// The name of the first member, or as much of it as `head` has.
std::string_view first_name(wm::Bytes head);

Directory read_directory(const wm::Source& source);

/// The bytes of a stored member.
wm_extent locate(const wm::Source& source, const Directory::value_type& member);

}  // namespace pytorch::zip
