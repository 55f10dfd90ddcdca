#include "codecs/packed-model/span_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/packed-model/span_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace packed::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<std::uint16_t, kSpan / 2> kPairs;
constexpr hn::Rebind<std::uint8_t, decltype(kPairs)> kPacked;

void split(wm::Bytes bytes, std::uint8_t* nibbles) {
  for (std::size_t at = 0; at < bytes.size(); at += hn::Lanes(kPairs)) {
    const auto wide = hn::PromoteTo(kPairs, hn::LoadU(kPacked, &bytes[at]));
    hn::StoreU(hn::And(hn::Or(wide, hn::ShiftLeft<4>(wide)), hn::Set(kPairs, 0x0F0F)), kPairs,
               reinterpret_cast<std::uint16_t*>(nibbles) + at);
  }
}

void join(const std::uint8_t* HWY_RESTRICT nibbles, std::uint8_t* HWY_RESTRICT bytes,
          std::size_t count) {
  for (std::size_t at = 0; at < count; ++at) {
    std::uint16_t pair = 0;
    std::memcpy(&pair, nibbles + 2 * at, sizeof pair);
    bytes[at] = static_cast<std::uint8_t>(pair | pair >> 4);
  }
}

void weigh(wm::Bytes bytes, const std::uint8_t* weights, std::uint16_t* sums) {
  for (std::size_t first = 0; first < bytes.size(); first += kSpan / 2) {
#if HWY_TARGET == HWY_SCALAR
    std::uint64_t sum = 0;
    for (const std::uint8_t byte : bytes.subspan(first, kSpan / 2)) {
      sum += weights[byte % 16] + weights[byte / 16];
    }
#else
    constexpr hn::Full128<std::uint8_t> kBlock;
    const auto table = hn::LoadU(kBlock, weights);
    const auto block = hn::LoadU(kBlock, &bytes[first]);
    const auto halves =
        hn::SumsOf8(hn::Add(hn::TableLookupBytes(table, hn::And(block, hn::Set(kBlock, 15))),
                            hn::TableLookupBytes(table, hn::ShiftRight<4>(block))));
    const std::uint64_t sum = hn::GetLane(hn::Add(halves, hn::Shuffle01(halves)));
#endif
    *sums++ = static_cast<std::uint16_t>(sum);
  }
}

}  // namespace packed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace packed {

HWY_EXPORT(split);
HWY_EXPORT(join);
HWY_EXPORT(weigh);

void split_nibbles(wm::Bytes bytes, std::uint8_t* nibbles) {
  HWY_DYNAMIC_DISPATCH(split)(bytes, nibbles);
}

void join_nibbles(const std::uint8_t* nibbles, wm::Buffer bytes) {
  HWY_DYNAMIC_DISPATCH(join)(nibbles, bytes.data(), bytes.size());
}

void weigh_spans(wm::Bytes bytes, const std::array<std::uint8_t, 16>& weights,
                 std::uint16_t* sums) {
  HWY_DYNAMIC_DISPATCH(weigh)(bytes, weights.data(), sums);
}

}  // namespace packed
#endif
