// Shorthand for vectors of bytes. Highway includes this once for each target, hence the toggle.
#if defined(FLOATS_VECTORS_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef FLOATS_VECTORS_HPP
#undef FLOATS_VECTORS_HPP
#else
#define FLOATS_VECTORS_HPP
#endif

#include <hwy/highway.h>

#include <array>
#include <cstdint>
#include <vector>

#include "codecs/float-model/format.hpp"

HWY_BEFORE_NAMESPACE();
namespace floats::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

/// The format arranges bytes in lines of this many, whatever the vectors hold.
inline constexpr std::size_t kLine = 32;

using ByteTag = hn::CappedTag<std::uint8_t, kSlack>;
using Vector = hn::Vec<ByteTag>;
inline constexpr ByteTag kBytes;
inline constexpr std::size_t kLanes = hn::MaxLanes(kBytes);

HWY_INLINE Vector load(const std::uint8_t* from) { return hn::LoadU(kBytes, from); }
HWY_INLINE void store(Vector vector, std::uint8_t* to) { hn::StoreU(vector, kBytes, to); }
HWY_INLINE Vector all(std::uint8_t byte) { return hn::Set(kBytes, byte); }
HWY_INLINE Vector keep(Vector vector, std::uint8_t bits) { return hn::And(vector, all(bits)); }

/// Takes `bits` from `chosen`, and the others from `rest`.
HWY_INLINE Vector blend(std::uint8_t bits, Vector chosen, Vector rest) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX3_DL
  return {_mm512_ternarylogic_epi32(chosen.raw, all(bits).raw, rest.raw, 0xE2)};
#else
  return hn::Xor(rest, keep(hn::Xor(chosen, rest), bits));
#endif
}

/// Shifts left, or right by a negative count. It leaves any values in the bits that come in, which
/// spares x86 a mask.
template <int kBits>
HWY_INLINE Vector slide(Vector vector) {
#if HWY_TARGET == HWY_SCALAR
  const auto lanes = vector;
#else
  const auto lanes = hn::BitCast(hn::Repartition<std::uint16_t, ByteTag>(), vector);
#endif
  if constexpr (kBits < 0) {
    return hn::BitCast(kBytes, hn::ShiftRight<-kBits>(lanes));
  } else {
    return hn::BitCast(kBytes, hn::ShiftLeft<kBits>(lanes));
  }
}

/// Highway's own, in fewer shuffles.
HWY_INLINE void store_interleaved(Vector even, Vector odd, std::uint8_t* to) {
#if HWY_TARGET == HWY_AVX3_DL
  static constexpr auto kSources = [] {
    std::array<std::uint8_t, 2 * kLanes> sources{};
    for (std::size_t at = 0; at < sources.size(); ++at)
      sources[at] = static_cast<std::uint8_t>(at % 2 * kLanes + at / 2);
    return sources;
  }();
  for (std::size_t at = 0; at < kSources.size(); at += kLanes)
    store(Vector{_mm512_permutex2var_epi8(even.raw, load(&kSources[at]).raw, odd.raw)}, to + at);
#elif HWY_TARGET == HWY_AVX3
  const __m512i order = _mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7);
  even.raw = _mm512_maskz_permutexvar_epi64(0xFF, order, even.raw);
  odd.raw = _mm512_maskz_permutexvar_epi64(0xFF, order, odd.raw);
  store(hn::InterleaveLower(kBytes, even, odd), to);
  store(hn::InterleaveUpper(kBytes, even, odd), to + kLanes);
#else
  hn::StoreInterleaved2(even, odd, kBytes, to);
#endif
}

/// Asks for `size` bytes some way after `place`, where nothing need be. The processor's own
/// prefetching stops at each page, and while other kernels take their turns. Tuned.
HWY_INLINE void prefetch_ahead(const std::uint8_t* place, std::size_t size = kLanes) {
  constexpr std::size_t kAhead = 2048;
  for (std::size_t at = 0; at < size; at += 64) __builtin_prefetch(place + kAhead + at);
}

HWY_INLINE std::uint64_t bits_of(hn::Mask<ByteTag> lanes) {
  std::uint64_t bits = 0;
  hn::StoreMaskBits(kBytes, lanes, reinterpret_cast<std::uint8_t*>(&bits));
  return bits;
}

HWY_INLINE void add_positions(hn::Mask<ByteTag> lanes, std::size_t first,
                              std::vector<std::uint32_t>& positions) {
  for (std::uint64_t set = bits_of(lanes); set != 0; set &= set - 1) {
    positions.push_back(
        static_cast<std::uint32_t>(first + hwy::Num0BitsBelowLS1Bit_Nonzero64(set)));
  }
}

}  // namespace floats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
