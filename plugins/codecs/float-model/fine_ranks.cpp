#include "codecs/float-model/fine_ranks.hpp"

#include <cassert>

#define HWY_WANT_AVX3_DL
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(WEIGHTMILL_SIMD_TARGETS | HWY_AVX3 | HWY_AVX3_DL))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/float-model/fine_ranks.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "codecs/float-model/order-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace floats::HWY_NAMESPACE {

constexpr std::size_t kHalf = kGroup / 2;

HWY_INLINE Vector swap_nibbles(Vector byte) { return blend(0x0F, slide<-4>(byte), slide<4>(byte)); }

void rank_finely(const Reordering& to_codes, wm::Bytes numbers, const std::uint8_t* predictions,
                 std::uint8_t* pairs, std::uint8_t* spare) {
  const Reordering by = to_codes;  // A copy stays in registers, since no store can alias it.
  const auto code_at = [&](std::size_t at) HWY_ATTR {
    prefetch_ahead(&numbers[at]);
    return reorder<Method::kFineRanks>(by, hn::Sub(load(&numbers[at]), load(predictions + at)));
  };
  for (std::size_t pair = 0; pair < numbers.size() / 2; pair += kLanes) {
    const std::size_t at = pair + pair / kHalf * kHalf;
    const Vector first = code_at(at);
    const Vector second = swap_nibbles(code_at(at + kHalf));
    prefetch_ahead(pairs + pair);
    prefetch_ahead(spare + pair);
    store(blend(kFineSymbolMask, first, second), pairs + pair);
    store(blend(kFineSymbolMask, second, first), spare + pair);
  }
}

void restore_finely(const Reordering& to_residuals, const std::uint8_t* pairs,
                    const std::uint8_t* spare, const std::uint8_t* predictions,
                    wm::Buffer numbers) {
  const Reordering by = to_residuals;
  const auto put = [&](Vector code, std::size_t at) HWY_ATTR {
    prefetch_ahead(&numbers[at]);
    store(hn::Add(reorder<Method::kFineRanks>(by, code), load(predictions + at)), &numbers[at]);
  };
  for (std::size_t pair = 0; pair < numbers.size() / 2; pair += kLanes) {
    const std::size_t at = pair + pair / kHalf * kHalf;
    const Vector symbols = load(pairs + pair);
    const Vector stored = load(spare + pair);
    prefetch_ahead(spare + pair);
    put(blend(kFineSymbolMask, symbols, stored), at);
    put(swap_nibbles(blend(kFineSymbolMask, stored, symbols)), at + kHalf);
  }
}

}  // namespace floats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace floats {

HWY_EXPORT(rank_finely);
HWY_EXPORT(restore_finely);

void rank_finely(const Reordering& to_codes, wm::Bytes numbers, const std::uint8_t* predictions,
                 std::uint8_t* pairs, std::uint8_t* spare) {
  assert(numbers.size() % kGroup == 0);
  HWY_DYNAMIC_DISPATCH(rank_finely)(to_codes, numbers, predictions, pairs, spare);
}
void restore_finely(const Reordering& to_residuals, const std::uint8_t* pairs,
                    const std::uint8_t* spare, const std::uint8_t* predictions,
                    wm::Buffer numbers) {
  assert(numbers.size() % kGroup == 0);
  HWY_DYNAMIC_DISPATCH(restore_finely)(to_residuals, pairs, spare, predictions, numbers);
}

}  // namespace floats
#endif
