#include "support/planes/planes.hpp"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "support/planes/planes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace planes::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR
namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<std::uint8_t> kTag;
using Vector = hn::Vec<decltype(kTag)>;

// A round takes even and odd bytes apart. After log2(width) rounds, vector p is plane p.
template <std::size_t kWidth>
std::size_t split_vectors(const std::uint8_t* bytes, std::size_t items, std::uint8_t* const* out) {
  const std::size_t lanes = hn::Lanes(kTag);
  std::array<std::uint8_t*, kWidth> to{};
  std::copy_n(out, kWidth, to.begin());
  std::size_t item = 0;
  for (; item + lanes <= items; item += lanes) {
    std::array<Vector, kWidth> now;
    for (std::size_t v = 0; v < kWidth; ++v) {
      now[v] = hn::LoadU(kTag, bytes + item * kWidth + v * lanes);
    }
    for (std::size_t round = 1; round < kWidth; round *= 2) {
      const auto before = now;
      for (std::size_t v = 0; v < kWidth / 2; ++v) {
        now[v] = hn::ConcatEven(kTag, before[2 * v + 1], before[2 * v]);
        now[v + kWidth / 2] = hn::ConcatOdd(kTag, before[2 * v + 1], before[2 * v]);
      }
    }
    for (std::size_t v = 0; v < kWidth; ++v) hn::StoreU(now[v], kTag, to[v] + item);
  }
  return item;
}

// Runs those rounds backwards.
template <std::size_t kWidth>
std::size_t merge_vectors(const std::uint8_t* const* in, std::size_t items, std::uint8_t* bytes) {
  const std::size_t lanes = hn::Lanes(kTag);
  std::array<const std::uint8_t*, kWidth> from{};
  std::copy_n(in, kWidth, from.begin());
  std::size_t item = 0;
  for (; item + lanes <= items; item += lanes) {
    std::array<Vector, kWidth> now;
    for (std::size_t v = 0; v < kWidth; ++v) now[v] = hn::LoadU(kTag, from[v] + item);
    for (std::size_t round = 1; round < kWidth; round *= 2) {
      const auto before = now;
      for (std::size_t v = 0; v < kWidth / 2; ++v) {
        const Vector low = hn::InterleaveLower(kTag, before[v], before[v + kWidth / 2]);
        const Vector high = hn::InterleaveUpper(kTag, before[v], before[v + kWidth / 2]);
        // Interleaving stays within 16-byte blocks, and AVX2 has two of them.
        constexpr bool kTwoBlocks = sizeof(Vector) == 32;
        now[2 * v] = kTwoBlocks ? hn::ConcatLowerLower(kTag, high, low) : low;
        now[2 * v + 1] = kTwoBlocks ? hn::ConcatUpperUpper(kTag, high, low) : high;
      }
    }
    for (std::size_t v = 0; v < kWidth; ++v) {
      hn::StoreU(now[v], kTag, bytes + item * kWidth + v * lanes);
    }
  }
  return item;
}
#endif

void split_any(const std::uint8_t* bytes, std::size_t size, std::size_t width,
               std::uint8_t* const* out) {
  std::size_t done = 0;
#if HWY_TARGET != HWY_SCALAR
  if (width == 2) done = split_vectors<2>(bytes, size / 2, out);
  if (width == 4) done = split_vectors<4>(bytes, size / 4, out);
  if (width == 8) done = split_vectors<8>(bytes, size / 8, out);
#endif
  for (std::size_t plane = 0; plane < width; ++plane) {
    const std::size_t items = plane_size(size, width, plane);
    for (std::size_t item = done; item < items; ++item)
      out[plane][item] = bytes[item * width + plane];
  }
}

void merge_any(const std::uint8_t* const* in, std::size_t width, std::uint8_t* bytes,
               std::size_t size) {
  std::size_t done = 0;
#if HWY_TARGET != HWY_SCALAR
  if (width == 2) done = merge_vectors<2>(in, size / 2, bytes);
  if (width == 4) done = merge_vectors<4>(in, size / 4, bytes);
  if (width == 8) done = merge_vectors<8>(in, size / 8, bytes);
#endif
  for (std::size_t plane = 0; plane < width; ++plane) {
    const std::size_t items = plane_size(size, width, plane);
    for (std::size_t item = done; item < items; ++item)
      bytes[item * width + plane] = in[plane][item];
  }
}

}  // namespace planes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace planes {

HWY_EXPORT(split_any);
HWY_EXPORT(merge_any);

void split(const std::uint8_t* bytes, std::size_t size, std::size_t width,
           std::uint8_t* const* planes) {
  HWY_DYNAMIC_DISPATCH(split_any)(bytes, size, width, planes);
}

void merge(const std::uint8_t* const* planes, std::size_t width, std::uint8_t* bytes,
           std::size_t size) {
  HWY_DYNAMIC_DISPATCH(merge_any)(planes, width, bytes, size);
}

}  // namespace planes
#endif
