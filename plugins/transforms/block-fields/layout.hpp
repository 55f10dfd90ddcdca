// The fields of a block, from ggml's table or from the parameter `layout`.
#pragma once

#include <weightmill/sdk/call.hpp>

#include <string>
#include <vector>

namespace block_fields {

inline constexpr std::size_t kMaxFields = 16;
inline constexpr std::size_t kMaxFieldBytes = std::size_t{1} << 20;

struct Field {
  std::string name;
  wm::Type type;
  std::size_t size;
};

/// Empty unless `type` is one of ggml's block types.
std::vector<Field> known_layout(const wm::Type& type);

/// Reads "d:f16 qs:u4x16*2 rest:6". A mistake in it is a usage error.
std::vector<Field> parse_layout(std::string_view text);

}  // namespace block_fields
