// Puts numbers together. Highway includes this once for each target, hence the toggle.
#if defined(FLOATS_MERGE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FLOATS_MERGE_INL
#undef FLOATS_MERGE_INL
#else
#define FLOATS_MERGE_INL
#endif

#include "codecs/float-model/bits.hpp"
#include "codecs/float-model/vectors.hpp"

HWY_BEFORE_NAMESPACE();
namespace floats::HWY_NAMESPACE {

/// Writes one vector of numbers, from the one numbered `at` on.
template <Number kNumber>
HWY_INLINE void merge_vector(Vector window, Vector lead,
                             const Remainder<const std::uint8_t>& remainder, std::size_t at,
                             std::uint8_t* numbers) {
  std::uint8_t* to = numbers + width_of(kNumber) * at;
  prefetch_ahead(to, width_of(kNumber) * kLanes);
  for (std::size_t plane = 0; plane < low_planes(kNumber); ++plane)
    prefetch_ahead(remainder.low[plane] + at);
  if constexpr (has_window(kNumber)) {
    const Vector low = blend(kSpareMantissa >> kSpareMantissaShift,
                             slide<-kSpareMantissaShift>(load(remainder.spare + at)),
                             slide<kLowBitsInSpare>(lead));
    const Vector high = hn::Add(
        hn::OrAnd(keep(lead, kSign), slide<-kLowBitsInLead>(lead), all(kHeightMask)), window);
    if constexpr (kNumber == Number::kF32) {
      hn::StoreInterleaved4(load(remainder.low[0] + at), load(remainder.low[1] + at), low, high,
                            kBytes, to);
    } else {
      store_interleaved(low, high, to);
    }
  } else if constexpr (kNumber == Number::kF16) {
    store_interleaved(load(remainder.low[0] + at), lead, to);
  } else {
    store(lead, to);
  }
}

}  // namespace floats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
