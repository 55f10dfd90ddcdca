#include "transforms/nibbles/kernel.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "transforms/nibbles/kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace nibbles::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// A vector lies within one run, except that runs of one byte are interleaved from whole vectors.
template <std::size_t kRun>
using Tag = hn::CappedTag<std::uint8_t, kRun == 1 ? 32 : kRun>;

// These two return how many packed bytes they did, which is a number of whole runs.
template <std::size_t kRun>
std::size_t unpack_vectors(const std::uint8_t* packed, std::size_t size, std::uint8_t* items) {
  constexpr Tag<kRun> kTag;
  const std::size_t end = size - size % std::max(kRun, hn::Lanes(kTag));
  for (std::size_t at = 0; at < end; at += hn::Lanes(kTag)) {
    const auto both = hn::LoadU(kTag, packed + at);
    const auto low = hn::And(both, hn::Set(kTag, 15));
    const auto high = hn::ShiftRight<4>(both);
    std::uint8_t* const to = items + 2 * at - at % kRun;
    if constexpr (kRun == 1) {
      hn::StoreInterleaved2(low, high, kTag, to);
    } else {
      hn::StoreU(low, kTag, to);
      hn::StoreU(high, kTag, to + kRun);
    }
  }
  return end;
}

template <std::size_t kRun>
std::size_t pack_vectors(const std::uint8_t* items, std::uint8_t* packed, std::size_t size) {
  constexpr Tag<kRun> kTag;
  const std::size_t end = size - size % std::max(kRun, hn::Lanes(kTag));
  for (std::size_t at = 0; at < end; at += hn::Lanes(kTag)) {
    const std::uint8_t* const from = items + 2 * at - at % kRun;
    hn::Vec<Tag<kRun>> low, high;
    if constexpr (kRun == 1) {
      hn::LoadInterleaved2(kTag, from, low, high);
    } else {
      low = hn::LoadU(kTag, from);
      high = hn::LoadU(kTag, from + kRun);
    }
    hn::StoreU(hn::Or(hn::And(low, hn::Set(kTag, 15)), hn::ShiftLeft<4>(high)), kTag, packed + at);
  }
  return end;
}

std::size_t unpack_most(const std::uint8_t* packed, std::size_t size, std::size_t run,
                        std::uint8_t* items) {
  if (run == 1) return unpack_vectors<1>(packed, size, items);
  if (run == 8) return unpack_vectors<8>(packed, size, items);
  if (run == 16) return unpack_vectors<16>(packed, size, items);
  if (run == 32) return unpack_vectors<32>(packed, size, items);
  return unpack_vectors<64>(packed, size, items);
}

std::size_t pack_most(const std::uint8_t* items, std::size_t run, std::uint8_t* packed,
                      std::size_t size) {
  if (run == 1) return pack_vectors<1>(items, packed, size);
  if (run == 8) return pack_vectors<8>(items, packed, size);
  if (run == 16) return pack_vectors<16>(items, packed, size);
  if (run == 32) return pack_vectors<32>(items, packed, size);
  return pack_vectors<64>(items, packed, size);
}

}  // namespace nibbles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nibbles {

HWY_EXPORT(unpack_most);
HWY_EXPORT(pack_most);

void unpack(const std::uint8_t* packed, std::size_t size, std::size_t run, std::uint8_t* items) {
  const std::size_t done = HWY_DYNAMIC_DISPATCH(unpack_most)(packed, size, run, items);
  for (std::size_t at = done; at < size; ++at) {
    const std::size_t start = at - at % run;
    items[start + at] = packed[at] & 15;
    items[start + at + std::min(run, size - start)] = packed[at] >> 4;
  }
}

void pack(const std::uint8_t* items, std::size_t run, std::uint8_t* packed, std::size_t size) {
  const std::size_t done = HWY_DYNAMIC_DISPATCH(pack_most)(items, run, packed, size);
  for (std::size_t at = done; at < size; ++at) {
    const std::size_t start = at - at % run;
    const int high = items[start + at + std::min(run, size - start)];
    packed[at] = static_cast<std::uint8_t>((items[start + at] & 15) | high << 4);
  }
}

}  // namespace nibbles
#endif
