#include "codecs/packed-model/span_kernels.hpp"

#include <cassert>

#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(WEIGHTMILL_SIMD_TARGETS | HWY_AVX3))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/packed-model/span_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace packed::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<std::uint16_t, 32> kPairs;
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

/// Sums the weights of each half of each span.
HWY_INLINE void weigh(wm::Bytes bytes, const std::uint8_t* weights, std::uint16_t* halves) {
#if HWY_TARGET == HWY_SCALAR
  for (std::size_t first = 0; first < bytes.size(); first += kSpan / 4) {
    unsigned sum = 0;
    for (const std::uint8_t byte : bytes.subspan(first, kSpan / 4)) {
      sum += weights[byte % 16] + weights[byte / 16];
    }
    *halves++ = static_cast<std::uint16_t>(sum);
  }
#else
  constexpr hn::CappedTag<std::uint8_t, 64> kBytes;
  constexpr hn::Rebind<std::uint16_t, hn::Repartition<std::uint64_t, decltype(kBytes)> > kHalves;
  const auto table = hn::LoadDup128(kBytes, weights);
  for (std::size_t first = 0; first < bytes.size(); first += hn::Lanes(kBytes)) {
    const auto block = hn::LoadU(kBytes, &bytes[first]);
    const auto both = hn::Add(hn::TableLookupBytes(table, hn::And(block, hn::Set(kBytes, 15))),
                              hn::TableLookupBytes(table, hn::ShiftRight<4>(block)));
    hn::StoreU(hn::TruncateTo(kHalves, hn::SumsOf8(both)), kHalves, halves + first / 8);
  }
#endif
}

void judge(wm::Bytes bytes, const std::uint8_t* weights, int usual, std::uint8_t* verdicts) {
  std::array<std::uint16_t, kMostJudgedBytes / (kSpan / 4)> halves;
  weigh(bytes, weights, halves.data());
  const std::size_t spans = bytes.size() / (kSpan / 2);
#if HWY_TARGET == HWY_SCALAR
  const auto sum_of = [&](std::size_t span) { return halves[2 * span] + halves[2 * span + 1]; };
  for (std::size_t span = 0; span < spans; ++span) {
    const int both = sum_of(span) + sum_of(span ^ 1) > 2 * usual ? 2 : 0;
    verdicts[span] = static_cast<std::uint8_t>(both + (sum_of(span) > usual ? 1 : 0));
  }
#else
  constexpr hn::CappedTag<std::int32_t, 8> kSums;
  constexpr hn::Repartition<std::uint16_t, decltype(kSums)> kHalves;
  constexpr hn::Rebind<std::uint8_t, decltype(kSums)> kVerdicts;
  for (std::size_t span = 0; span < spans; span += hn::Lanes(kSums)) {
    const auto pairs = hn::BitCast(kSums, hn::LoadU(kHalves, &halves[2 * span]));
    const auto sums = hn::Add(hn::And(pairs, hn::Set(kSums, 0xFFFF)), hn::ShiftRight<16>(pairs));
    const auto alone = hn::Gt(sums, hn::Set(kSums, usual));
    const auto both = hn::Gt(hn::Add(sums, hn::Reverse2(kSums, sums)), hn::Set(kSums, 2 * usual));
    const auto verdict = hn::Or(hn::IfThenElseZero(alone, hn::Set(kSums, 1)),
                                hn::IfThenElseZero(both, hn::Set(kSums, 2)));
    hn::StoreU(hn::DemoteTo(kVerdicts, verdict), kVerdicts, verdicts + span);
  }
#endif
}

}  // namespace packed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace packed {

HWY_EXPORT(split);
HWY_EXPORT(join);
HWY_EXPORT(judge);

void split_nibbles(wm::Bytes bytes, std::uint8_t* nibbles) {
  HWY_DYNAMIC_DISPATCH(split)(bytes, nibbles);
}

void join_nibbles(const std::uint8_t* nibbles, wm::Buffer bytes) {
  HWY_DYNAMIC_DISPATCH(join)(nibbles, bytes.data(), bytes.size());
}

void judge_spans(wm::Bytes bytes, const std::array<std::uint8_t, 16>& weights, int usual,
                 std::uint8_t* verdicts) {
  assert(bytes.size() <= kMostJudgedBytes);
  HWY_DYNAMIC_DISPATCH(judge)(bytes, weights.data(), usual, verdicts);
}

}  // namespace packed
#endif
