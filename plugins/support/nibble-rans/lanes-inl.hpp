// What the nibble encoder and decoder share. Highway compiles it once for each target.
#if defined(WEIGHTMILL_NIBBLE_RANS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIGHTMILL_NIBBLE_RANS_INL
#undef WEIGHTMILL_NIBBLE_RANS_INL
#else
#define WEIGHTMILL_NIBBLE_RANS_INL
#endif

#include <hwy/highway.h>

#include "support/nibble-rans/nibble_rans.hpp"

HWY_BEFORE_NAMESPACE();
namespace nibble_rans::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<std::uint16_t, 32> kHalves;
using Halves = hn::Vec<decltype(kHalves)>;

/// Of a way's two nibbles, the first has the low byte of each number.
HWY_INLINE Halves first_of(Halves both) { return hn::And(both, hn::Set(kHalves, 0xFF)); }
HWY_INLINE Halves second_of(Halves both) { return hn::ShiftRight<8>(both); }

/// For each nibble of a round, its frequency and first slot. A way reads its two as one number.
struct Intervals {
  alignas(64) std::array<std::uint16_t, kWays> frequencies;
  alignas(64) std::array<std::uint16_t, kWays> starts;

  std::uint8_t* frequency(std::size_t at) {
    return reinterpret_cast<std::uint8_t*>(&frequencies) + at;
  }
  std::uint8_t* start(std::size_t at) { return reinterpret_cast<std::uint8_t*>(&starts) + at; }
};

HWY_INLINE void prefetch(const Ahead& ahead, std::size_t round) {
  constexpr std::size_t kLine = 64;
  for (const auto [start, step] : ahead) {
    // The last round's padding has no memory, so this is no pointer.
    const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(start) + round * step;
    for (std::size_t at = 0; at < step; at += kLine) {
      __builtin_prefetch(reinterpret_cast<const void*>(first + at));  // NOLINT(*-int-to-ptr)
    }
  }
}

/// For each of 32 ways, kSlots if its second nibble is a hole and otherwise zero. A hole has all
/// the slots, so that it leaves its byte of the state as it is.
using Holes = std::array<std::uint16_t, 32>;

inline Holes holes_of(const Tables& tables) {
  Holes holes{};
  const std::size_t ways = tables.hole_span / 2;
  for (std::size_t end = ways; end != 0 && end <= holes.size(); end += ways)
    holes[end - 1] = kSlots;
  return holes;
}

/// The rectangle of slots that each way's two nibbles own.
struct Rectangle {
  Halves width;   ///< The first nibble's frequency.
  Halves area;    ///< That times the second's.
  Halves corner;  ///< Their starts, a byte each.
};

HWY_INLINE Rectangle rectangle_at(const Intervals& intervals, const Holes& holes, std::size_t way) {
  const Halves hole = hn::LoadU(kHalves, &holes[way % holes.size()]);
  const Halves both = hn::Load(kHalves, &intervals.frequencies[way]);
  const Halves width = first_of(both);
  // Negating a hole's frequency gives the mask of its byte.
  return {width, hn::Mul(width, hn::Max(second_of(both), hole)),
          hn::AndNot(hn::Sub(hn::Zero(kHalves), hole), hn::Load(kHalves, &intervals.starts[way]))};
}

// The portable target has one lane, and so no shuffles.
#if HWY_TARGET != HWY_SCALAR
constexpr hn::CappedTag<std::uint8_t, 64> kBytes;
constexpr std::size_t kWidth = hn::MaxLanes(kBytes);
using Vector = hn::Vec<decltype(kBytes)>;

/// Two tables of sixteen bytes, in each block of a vector those for its nibbles.
struct TableVectors {
  Vector first;
  Vector second;
};

#if HWY_TARGET == HWY_AVX3

// Highway neither loads into some blocks of a vector, nor deals out 16-bit lanes quickly. Masks of
// all lanes avoid the forms of instructions of which GCC 12 gives false warnings.
constexpr __mmask16 kAllLanes = 0xFFFF;

template <std::size_t kSpan, class Row>
HWY_INLINE TableVectors load_tables(const Row* tables, const std::uint8_t* classes) {
  const auto pair = [&](std::size_t at) HWY_ATTR {
    const auto* low = reinterpret_cast<const __m256i*>(&tables[classes[at]]);
    const auto* high = reinterpret_cast<const __m256i*>(&tables[classes[at + 1]]);
    return _mm512_maskz_inserti64x4(0xFF, _mm512_castsi256_si512(*low), *high, 1);
  };
  if constexpr (kSpan == 16) {
    const __m512i low = pair(0);
    const __m512i high = pair(2);
    return {{_mm512_maskz_shuffle_i32x4(kAllLanes, low, high, _MM_SHUFFLE(2, 0, 2, 0))},
            {_mm512_maskz_shuffle_i32x4(kAllLanes, low, high, _MM_SHUFFLE(3, 1, 3, 1))}};
  } else {
    const auto both = [&](std::size_t half) HWY_ATTR {
      const auto* low = reinterpret_cast<const __m128i*>(&tables[classes[0]]) + half;
      const auto* high = reinterpret_cast<const __m128i*>(&tables[classes[1]]) + half;
      return _mm512_mask_broadcast_i32x4(_mm512_maskz_broadcast_i32x4(kAllLanes, *low), 0xFF00,
                                         *high);
    };
    return {{both(0)}, {both(1)}};
  }
}

#else

constexpr hn::Full128<std::uint8_t> kBlock;

/// For each set of eight lanes, the byte shuffle that deals words out to them or, with `kCollect`,
/// that gathers their words at the end of the vector.
template <bool kCollect>
alignas(64) constexpr auto kWordShuffles = [] {
  std::array<std::array<std::uint8_t, 16>, 256> shuffles{};
  for (unsigned set = 0; set < 256; ++set) {
    unsigned word = kCollect ? 8 - std::popcount(set) : 0;
    for (unsigned lane = 0; lane < 8; ++lane) {
      if ((set >> lane & 1) == 0) continue;
      const unsigned to = 2 * (kCollect ? word : lane);
      shuffles[set][to] = static_cast<std::uint8_t>(2 * (kCollect ? lane : word));
      shuffles[set][to + 1] = static_cast<std::uint8_t>(shuffles[set][to] + 1);
      ++word;
    }
  }
  return shuffles;
}();

/// Sixteen bytes from `first` and, if the vector has room, sixteen from `second`.
HWY_INLINE Vector load_blocks(const std::uint8_t* first,
                              [[maybe_unused]] const std::uint8_t* second) {
#if HWY_MAX_BYTES > 16
  return hn::Combine(kBytes, hn::LoadU(kBlock, second), hn::LoadU(kBlock, first));
#else
  return hn::LoadU(kBlock, first);
#endif
}

/// A byte for each eight lanes. StoreMaskBits alone would use PEXT, which is slow before Zen 3.
HWY_INLINE std::array<std::uint8_t, 8> sets_of(hn::Mask<decltype(kHalves)> mask) {
  constexpr hn::RebindToSigned<decltype(kHalves)> kSigned;
  constexpr hn::Rebind<std::int8_t, decltype(kHalves)> kFlags;
  const auto flags = hn::DemoteTo(kFlags, hn::BitCast(kSigned, hn::VecFromMask(kHalves, mask)));
  std::array<std::uint8_t, 8> sets{};
  hn::StoreMaskBits(kFlags, hn::MaskFromVec(flags), sets.data());
  return sets;
}

template <std::size_t kSpan, class Row>
HWY_INLINE TableVectors load_tables(const Row* tables, const std::uint8_t* classes) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(&tables[classes[0]]);
  if constexpr (kSpan >= kWidth) {
    return {hn::LoadDup128(kBytes, first), hn::LoadDup128(kBytes, first + 16)};
  } else {
    const auto* second = reinterpret_cast<const std::uint8_t*>(&tables[classes[1]]);
    return {load_blocks(first, second), load_blocks(first + 16, second + 16)};
  }
}

#endif

HWY_INLINE void look_up(const TableVectors& table, Vector nibbles, Intervals& intervals,
                        std::size_t at) {
  hn::Store(hn::BitCast(kHalves, hn::TableLookupBytes(table.first, nibbles)), kHalves,
            &intervals.frequencies[at / 2]);
  hn::Store(hn::BitCast(kHalves, hn::TableLookupBytes(table.second, nibbles)), kHalves,
            &intervals.starts[at / 2]);
}
#endif

}  // namespace nibble_rans::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
