#include "transforms/scale6/kernel.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "transforms/scale6/kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace scale6::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// A lane holds one group, as three packed words or four unpacked ones. Groups pass through a tile,
// which gives the words their alignment and lets the last vector be a whole one.
constexpr std::size_t kTileGroups = 128;

template <class Word>
struct Tile {
  Word packed[3 * kTileGroups];
  Word scales[4 * kTileGroups];
  Word mins[2 * kTileGroups];
};

// Shifts right by kShift, or left if that is negative, and keeps the bits of `mask`.
template <int kShift, class V>
HWY_INLINE V bits(V words, hn::TFromV<V> mask) {
  const V moved = kShift >= 0 ? hn::ShiftRight<std::max(kShift, 0)>(words)
                              : hn::ShiftLeft<std::max(-kShift, 0)>(words);
  return hn::And(moved, hn::Set(hn::DFromV<V>(), mask));
}

constexpr std::uint32_t kLow4 = 0x0F0F0F0F;
constexpr std::uint32_t kLow6 = 0x3F3F3F3F;
constexpr std::uint32_t kBits45 = 0x30303030;

void unpack_tile(Packing packing, Tile<std::uint32_t>& tile) {
  constexpr hn::ScalableTag<std::uint32_t> kTag;
  for (std::size_t at = 0; at < kTileGroups; at += hn::Lanes(kTag)) {
    hn::Vec<decltype(kTag)> a, b, c;
    hn::LoadInterleaved3(kTag, tile.packed + 3 * at, a, b, c);
    if (packing == Packing::kQ4) {
      hn::StoreInterleaved2(bits<0>(a, kLow6), bits<0>(c, kLow4) | bits<2>(a, kBits45), kTag,
                            tile.scales + 2 * at);
      hn::StoreInterleaved2(bits<0>(b, kLow6), bits<4>(c, kLow4) | bits<2>(b, kBits45), kTag,
                            tile.mins + 2 * at);
    } else {
      hn::StoreInterleaved4(bits<0>(a, kLow4) | bits<-4>(c, kBits45),  //
                            bits<0>(b, kLow4) | bits<-2>(c, kBits45),  //
                            bits<4>(a, kLow4) | bits<0>(c, kBits45),   //
                            bits<4>(b, kLow4) | bits<2>(c, kBits45), kTag, tile.scales + 4 * at);
    }
  }
}

void pack_tile(Packing packing, Tile<std::uint32_t>& tile) {
  constexpr hn::ScalableTag<std::uint32_t> kTag;
  for (std::size_t at = 0; at < kTileGroups; at += hn::Lanes(kTag)) {
    hn::Vec<decltype(kTag)> w, x, y, z, a, b, c;
    if (packing == Packing::kQ4) {
      hn::LoadInterleaved2(kTag, tile.scales + 2 * at, w, x);
      hn::LoadInterleaved2(kTag, tile.mins + 2 * at, y, z);
      a = bits<0>(w, kLow6) | bits<-2>(x, ~kLow6);
      b = bits<0>(y, kLow6) | bits<-2>(z, ~kLow6);
      c = bits<0>(x, kLow4) | bits<-4>(z, ~kLow4);
    } else {
      hn::LoadInterleaved4(kTag, tile.scales + 4 * at, w, x, y, z);
      a = bits<0>(w, kLow4) | bits<-4>(y, ~kLow4);
      b = bits<0>(x, kLow4) | bits<-4>(z, ~kLow4);
      c = bits<4>(w, kBits45 >> 4) | bits<2>(x, kBits45 >> 2) | bits<0>(y, kBits45) |
          bits<-2>(z, kBits45 << 2);
    }
    hn::StoreInterleaved3(a, b, c, kTag, tile.packed + 3 * at);
  }
}

// IQ4_XS: two scales, one to a byte, from the low 4 bits of `tops` and the low 8 of `lows`.
template <class V>
HWY_INLINE V spread_pair(V tops, V lows) {
  return bits<0>(lows, 0x000F) | bits<-4>(tops, 0x0030) | bits<-4>(lows, 0x0F00) |
         bits<-10>(tops, 0x3000);
}
template <class V>
HWY_INLINE V pair_tops(V pair) {
  return bits<4>(pair, 0x03) | bits<10>(pair, 0x0C);
}
template <class V>
HWY_INLINE V pair_lows(V pair) {
  return bits<0>(pair, 0x0F) | bits<4>(pair, 0xF0);
}
template <class V>
HWY_INLINE V in_order(Packing packing, V tops) {
  return packing == Packing::kIq4 ? tops : hn::ShiftRight<8>(tops) | hn::ShiftLeft<8>(tops);
}

void unpack_tile(Packing packing, Tile<std::uint16_t>& tile) {
  constexpr hn::ScalableTag<std::uint16_t> kTag;
  for (std::size_t at = 0; at < kTileGroups; at += hn::Lanes(kTag)) {
    hn::Vec<decltype(kTag)> tops, a, b;
    hn::LoadInterleaved3(kTag, tile.packed + 3 * at, tops, a, b);
    tops = in_order(packing, tops);
    hn::StoreInterleaved4(
        spread_pair(tops, a), spread_pair(hn::ShiftRight<4>(tops), hn::ShiftRight<8>(a)),
        spread_pair(hn::ShiftRight<8>(tops), b),
        spread_pair(hn::ShiftRight<12>(tops), hn::ShiftRight<8>(b)), kTag, tile.scales + 4 * at);
  }
}

void pack_tile(Packing packing, Tile<std::uint16_t>& tile) {
  constexpr hn::ScalableTag<std::uint16_t> kTag;
  for (std::size_t at = 0; at < kTileGroups; at += hn::Lanes(kTag)) {
    hn::Vec<decltype(kTag)> w, x, y, z;
    hn::LoadInterleaved4(kTag, tile.scales + 4 * at, w, x, y, z);
    const auto tops = pair_tops(w) | hn::ShiftLeft<4>(pair_tops(x)) |
                      hn::ShiftLeft<8>(pair_tops(y)) | hn::ShiftLeft<12>(pair_tops(z));
    hn::StoreInterleaved3(in_order(packing, tops), pair_lows(w) | hn::ShiftLeft<8>(pair_lows(x)),
                          pair_lows(y) | hn::ShiftLeft<8>(pair_lows(z)), kTag,
                          tile.packed + 3 * at);
  }
}

template <class Word>
std::uint8_t* bytes_of(Word* words) {
  return reinterpret_cast<std::uint8_t*>(words);
}

template <class Word>
void unpack_tiles(Packing packing, std::size_t groups, const std::uint8_t* packed,
                  std::uint8_t* scales, std::uint8_t* mins) {
  const Group group = group_of(packing);
  Tile<Word> tile{};
  for (std::size_t first = 0; first < groups; first += kTileGroups) {
    const std::size_t count = std::min(kTileGroups, groups - first);
    std::copy_n(packed + first * group.packed, count * group.packed, bytes_of(tile.packed));
    unpack_tile(packing, tile);
    std::copy_n(bytes_of(tile.scales), count * group.scales, scales + first * group.scales);
    std::copy_n(bytes_of(tile.mins), count * group.mins, mins + first * group.mins);
  }
}

template <class Word>
void pack_tiles(Packing packing, std::size_t groups, const std::uint8_t* scales,
                const std::uint8_t* mins, std::uint8_t* packed) {
  const Group group = group_of(packing);
  Tile<Word> tile{};
  for (std::size_t first = 0; first < groups; first += kTileGroups) {
    const std::size_t count = std::min(kTileGroups, groups - first);
    std::copy_n(scales + first * group.scales, count * group.scales, bytes_of(tile.scales));
    std::copy_n(mins + first * group.mins, count * group.mins, bytes_of(tile.mins));
    pack_tile(packing, tile);
    std::copy_n(bytes_of(tile.packed), count * group.packed, packed + first * group.packed);
  }
}

void unpack_any(Packing packing, std::size_t groups, const std::uint8_t* packed,
                std::uint8_t* scales, std::uint8_t* mins) {
  if (group_of(packing).packed == 3 * sizeof(std::uint32_t)) {
    unpack_tiles<std::uint32_t>(packing, groups, packed, scales, mins);
  } else {
    unpack_tiles<std::uint16_t>(packing, groups, packed, scales, mins);
  }
}

void pack_any(Packing packing, std::size_t groups, const std::uint8_t* scales,
              const std::uint8_t* mins, std::uint8_t* packed) {
  if (group_of(packing).packed == 3 * sizeof(std::uint32_t)) {
    pack_tiles<std::uint32_t>(packing, groups, scales, mins, packed);
  } else {
    pack_tiles<std::uint16_t>(packing, groups, scales, mins, packed);
  }
}

}  // namespace scale6::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scale6 {

HWY_EXPORT(unpack_any);
HWY_EXPORT(pack_any);

void unpack(Packing packing, std::size_t groups, const std::uint8_t* packed, std::uint8_t* scales,
            std::uint8_t* mins) {
  HWY_DYNAMIC_DISPATCH(unpack_any)(packing, groups, packed, scales, mins);
}

void pack(Packing packing, std::size_t groups, const std::uint8_t* scales, const std::uint8_t* mins,
          std::uint8_t* packed) {
  HWY_DYNAMIC_DISPATCH(pack_any)(packing, groups, scales, mins, packed);
}

}  // namespace scale6
#endif
