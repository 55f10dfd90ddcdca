// Byte planes: plane p of width w holds the bytes p, p + w, p + 2w, ...
#pragma once

#include <cstddef>
#include <cstdint>

namespace planes {

inline constexpr std::size_t kMaxWidth = 8;

constexpr bool is_width(std::uint64_t width) { return width == 2 || width == 4 || width == 8; }

/// Early planes are one byte longer when `size` is not a multiple of `width`.
constexpr std::size_t plane_size(std::size_t size, std::size_t width, std::size_t plane) {
  return size / width + (plane < size % width ? 1 : 0);
}

void split(const std::uint8_t* bytes, std::size_t size, std::size_t width,
           std::uint8_t* const* planes);
void merge(const std::uint8_t* const* planes, std::size_t width, std::uint8_t* bytes,
           std::size_t size);

}  // namespace planes
