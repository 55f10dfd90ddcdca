#include "transforms/block-fields/kernel.hpp"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "transforms/block-fields/kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace block_fields::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <std::size_t kWidth>
HWY_INLINE void move(const std::uint8_t* from, std::uint8_t* to) {
  constexpr hn::CappedTag<std::uint8_t, kWidth> kTag;
  if constexpr (kWidth >= 16 && hn::MaxLanes(kTag) == kWidth) {
    hn::StoreU(hn::LoadU(kTag, from), kTag, to);
  } else {
    std::memcpy(to, from, kWidth);
  }
}

// Copies `count` fields of `size` bytes with the widest move that fits in one. A field's last move
// overlaps the one before it, so no byte outside the field is touched.
template <std::size_t kWidth>
void copy_with(const std::uint8_t* from, std::size_t from_stride, std::uint8_t* to,
               std::size_t to_stride, std::size_t size, std::size_t count) {
  if constexpr (kWidth > 1) {
    if (size < kWidth) return copy_with<kWidth / 2>(from, from_stride, to, to_stride, size, count);
  }
  for (std::size_t next = 0; next < size; next += kWidth) {
    const std::size_t at = std::min(next, size - kWidth);
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < count; ++i) {
      move<kWidth>(from + i * from_stride + at, to + i * to_stride + at);
    }
  }
}

void copy_fields(const std::uint8_t* from, std::size_t from_stride, std::uint8_t* to,
                 std::size_t to_stride, std::size_t size, std::size_t count) {
  copy_with<32>(from, from_stride, to, to_stride, size, count);
}

}  // namespace block_fields::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace block_fields {

HWY_EXPORT(copy_fields);

namespace {

// Calls copy(field, offset in the blocks, offset in its stream, bytes in a block, blocks) until all
// is covered. The fields take turns within tiles, which stay in the first-level cache meanwhile.
template <class Copy>
void for_each_tile(std::size_t size, std::span<const Place> places, Copy copy) {
  constexpr std::size_t kTileBytes = 4096;
  const std::size_t block = block_size(places);
  const std::size_t blocks = size / block;
  const std::size_t tile = kTileBytes / block + 1;
  for (std::size_t first = 0; first < blocks; first += tile) {
    for (std::size_t field = 0; field < places.size(); ++field) {
      const Place place = places[field];
      copy(field, first * block + place.offset, first * place.size, place.size,
           std::min(tile, blocks - first));
    }
  }
  for (std::size_t field = 0; field < places.size(); ++field) {
    const Place place = places[field];
    const std::size_t tail = stream_size(size % block, block, place);
    if (tail != 0) copy(field, blocks * block + place.offset, blocks * place.size, tail, 1);
  }
}

}  // namespace

void split(const std::uint8_t* bytes, std::size_t size, std::span<const Place> places,
           std::uint8_t* const* streams) {
  const std::size_t block = block_size(places);
  for_each_tile(size, places, [&](auto field, auto in_blocks, auto in_stream, auto width, auto n) {
    HWY_DYNAMIC_DISPATCH(copy_fields)
    (bytes + in_blocks, block, streams[field] + in_stream, width, width, n);
  });
}

void merge(const std::uint8_t* const* streams, std::span<const Place> places, std::uint8_t* bytes,
           std::size_t size) {
  const std::size_t block = block_size(places);
  for_each_tile(size, places, [&](auto field, auto in_blocks, auto in_stream, auto width, auto n) {
    HWY_DYNAMIC_DISPATCH(copy_fields)
    (streams[field] + in_stream, width, bytes + in_blocks, block, width, n);
  });
}

}  // namespace block_fields
#endif
