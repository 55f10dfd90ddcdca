// The scale fields of blocks, as planes of one byte for each value.
#pragma once

#include <weightmill/sdk/bytes.hpp>

#include <functional>

#include "codecs/quant-model/layout.hpp"

namespace quant {

/// Hands out dirty, aligned memory that outlives the chunk's coding.
using Scratch = std::function<wm::Buffer(std::size_t)>;

/// Vector loops may read and write this many items past the end of a plane.
inline constexpr std::size_t kSlack = 32;

/// Memory for `count` items and the slack after them.
template <class Item = std::uint8_t>
std::span<Item> allocate(const Scratch& scratch, std::size_t count) {
  auto* items = reinterpret_cast<Item*>(scratch((count + kSlack) * sizeof(Item)).data());
  std::fill_n(items + count, kSlack, Item{});
  return {items, count};
}

/// A plane that the layout lacks is empty. An E8M0 scale counts as a high byte.
struct Scales {
  Scales(const Shape& shape, const Scratch& scratch);

  wm::Buffer scale_high, scale_low, min_high, min_low;
  wm::Buffer sub_scales, sub_mins;  ///< Two's complement.
};

/// Fills the planes from `count` blocks, the first of which is block `first` of the chunk.
void unpack_scales(const Layout& layout, const std::uint8_t* blocks, std::size_t first,
                   std::size_t count, const Scales& scales);
/// The reverse. It leaves the blocks' codes alone.
void pack_scales(const Layout& layout, const Scales& scales, std::size_t first, std::size_t count,
                 std::uint8_t* blocks);

}  // namespace quant
