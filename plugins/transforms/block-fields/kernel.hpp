// Moves the fields of blocks to and from one stream each.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

namespace block_fields {

/// Where a field lies in its block.
struct Place {
  std::size_t offset;
  std::size_t size;
};

/// The size of a block whose fields follow one another.
constexpr std::size_t block_size(std::span<const Place> places) {
  return places.back().offset + places.back().size;
}

/// How many of the first `size` bytes of a run of blocks belong to a field.
constexpr std::size_t stream_size(std::size_t size, std::size_t block, Place place) {
  const std::size_t tail = size % block;
  return size / block * place.size + std::min(tail - std::min(tail, place.offset), place.size);
}

void split(const std::uint8_t* bytes, std::size_t size, std::span<const Place> places,
           std::uint8_t* const* streams);
void merge(const std::uint8_t* const* streams, std::span<const Place> places, std::uint8_t* bytes,
           std::size_t size);

}  // namespace block_fields
