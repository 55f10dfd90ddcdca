// What the loops of rANS share. Highway compiles it once for each target.
//
// A lane holds the state of one way. In a *round*, every way takes one symbol. A *set* is a bit for
// each lane of a vector.
#if defined(WEIGHTMILL_RANS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIGHTMILL_RANS_INL
#undef WEIGHTMILL_RANS_INL
#else
#define WEIGHTMILL_RANS_INL
#endif

#include <hwy/highway.h>

#include <array>

#include "support/entropy/rans.hpp"

HWY_BEFORE_NAMESPACE();
namespace entropy::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

#if HWY_TARGET != HWY_SCALAR

using States = hn::CappedTag<std::uint32_t, 16>;
using Vector = hn::Vec<States>;
constexpr States kStates;
constexpr hn::RebindToSigned<States> kSigned;
constexpr hn::Rebind<std::uint16_t, States> kWords;
constexpr hn::Rebind<std::uint8_t, States> kSymbols;
constexpr hn::Full128<std::uint8_t> kBlock;
constexpr std::size_t kLanes = hn::MaxLanes(kStates);

/// `table[index[lane]]`, by broadcasts and blends. A gather takes two to four times as long on AMD
/// processors, and on Intel's under the microcode against "Downfall".
template <class Index>
HWY_INLINE Vector look_up(const std::uint32_t* table, const Index* index) {
  // Without this fence a compiler takes the indices from their vector one by one, which is slower.
  asm("" : "+r"(index) : "m"(*reinterpret_cast<const std::array<Index, kLanes>*>(index)));
#if HWY_MAX_BYTES == 64
  const auto four = [&](std::size_t at) HWY_ATTR {
    __m512i found = hn::Set(kStates, table[index[at]]).raw;
    found = _mm512_mask_set1_epi32(found, 0x2222, static_cast<int>(table[index[at + 1]]));
    found = _mm512_mask_set1_epi32(found, 0x4444, static_cast<int>(table[index[at + 2]]));
    return _mm512_mask_set1_epi32(found, 0x8888, static_cast<int>(table[index[at + 3]]));
  };
  const __m512i low = _mm512_mask_blend_epi32(0xF0F0, four(0), four(4));
  const __m512i high = _mm512_mask_blend_epi32(0xF0F0, four(8), four(12));
  return {_mm512_mask_blend_epi32(0xFF00, low, high)};
#else
  const hn::Repartition<std::uint64_t, States> pairs;
  const auto two = [&](std::size_t at) HWY_ATTR {
    return hn::BitCast(pairs, hn::OddEven(hn::Set(kStates, table[index[at + 1]]),
                                          hn::Set(kStates, table[index[at]])));
  };
  const auto low = hn::OddEven(two(2), two(0));
  if constexpr (kLanes == 4) return hn::BitCast(kStates, low);
  return hn::BitCast(kStates, hn::OddEvenBlocks(hn::OddEven(two(6), two(4)), low));
#endif
}

HWY_INLINE unsigned set_of(hn::Mask<States> mask) {
  std::array<std::uint8_t, 8> bits{};
  hn::StoreMaskBits(kStates, mask, bits.data());
  return bits[0] | bits[1] << 8;
}

/// Compares as signed numbers, which takes one instruction.
HWY_INLINE hn::Mask<States> less(Vector a, Vector b) {
  return hn::RebindMask(kStates, hn::Lt(hn::BitCast(kSigned, a), hn::BitCast(kSigned, b)));
}

HWY_INLINE Vector starts_in(Vector entries) {
  return hn::And(hn::ShiftRight<kStartShift>(entries), hn::Set(kStates, kStartMask));
}

HWY_INLINE Vector others_in(Vector entries) { return hn::ShiftRight<kOthersShift>(entries); }

#if HWY_MAX_BYTES == 64

/// Reads a word into each state that has fallen short, the lowest lane first.
HWY_INLINE Vector refill(Vector state, const std::uint8_t*& words) {
  const __mmask16 due = less(state, hn::Set(kStates, kLowestState)).raw;
  const Vector next = hn::PromoteTo(kStates, hn::Vec256<std::uint16_t>{_mm256_loadu_epi8(words)});
  words += kWordBytes * hwy::PopCount(due);
  return Vector{_mm512_mask_slli_epi32(state.raw, due, state.raw, kWordBits)} |
         Vector{_mm512_maskz_expand_epi32(due, next.raw)};
}

#else

/// For each set, the byte shuffle that deals words out to the low halves of its lanes.
alignas(64) constexpr auto kDeal = [] {
  constexpr std::uint8_t kGivesZero = 0x80;
  std::array<std::array<std::uint8_t, sizeof(Vector)>, 1 << kLanes> shuffles{};
  for (unsigned set = 0; set < shuffles.size(); ++set) {
    std::uint8_t next = 0;
    for (unsigned byte = 0; byte < sizeof(Vector); ++byte) {
      const bool dealt = (set >> byte / 4 & 1) != 0 && byte % 4 < kWordBytes;
      shuffles[set][byte] = dealt ? next++ : kGivesZero;
    }
  }
  return shuffles;
}();

HWY_INLINE Vector refill(Vector state, const std::uint8_t*& words) {
  const hn::Repartition<std::uint8_t, States> bytes;
  const auto due = less(state, hn::Set(kStates, kLowestState));
  const std::size_t set = set_of(due);
  const auto dealt =
      hn::TableLookupBytesOr0(hn::LoadDup128(bytes, words), hn::Load(bytes, kDeal[set].data()));
  words += kWordBytes * hwy::PopCount(set);
  return hn::IfThenElse(due, hn::Or(hn::ShiftLeft<kWordBits>(state), hn::BitCast(kStates, dealt)),
                        state);
}

#endif
#endif

}  // namespace entropy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
