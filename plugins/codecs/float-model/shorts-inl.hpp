// Short codes, and the rare symbols that they leave out: see ranks.hpp. Highway includes this once
// for each target, hence the toggle.
#if defined(FLOATS_SHORTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FLOATS_SHORTS_INL
#undef FLOATS_SHORTS_INL
#else
#define FLOATS_SHORTS_INL
#endif

#include <utility>

#include "codecs/float-model/ranks.hpp"
#include "codecs/float-model/vectors.hpp"

HWY_BEFORE_NAMESPACE();
namespace floats::HWY_NAMESPACE {

/// The symbols above this one have short codes.
inline constexpr std::uint8_t kHighestRare = (kRareSymbols - 1) << kSymbolShift;
/// A short code, in the place of a symbol's low bits.
inline constexpr std::uint8_t kShortMask = ((1 << kShortBits) - 1) << kSymbolShift;

#if HWY_TARGET == HWY_SCALAR

HWY_INLINE void put_rare(const std::uint8_t* symbols, hn::Mask<ByteTag> lanes,
                         std::uint8_t*& rare) {
  *rare = *symbols;
  rare += hn::CountTrue(kBytes, lanes);
}

HWY_INLINE Vector take_rare(hn::Mask<ByteTag> lanes, const std::uint8_t*& rare) {
  return load(std::exchange(rare, rare + hn::CountTrue(kBytes, lanes)));
}

#elif HWY_TARGET == HWY_AVX3_DL

// Both merge into their source: on AMD processors, the forms that zero wait for their destination.
HWY_INLINE void put_rare(const std::uint8_t* symbols, hn::Mask<ByteTag> lanes,
                         std::uint8_t*& rare) {
  const Vector source = load(symbols);
  store(Vector{_mm512_mask_compress_epi8(source.raw, lanes.raw, source.raw)}, rare);
  rare += hwy::PopCount(lanes.raw);
}

HWY_INLINE Vector take_rare(hn::Mask<ByteTag> lanes, const std::uint8_t*& rare) {
  const Vector source = load(std::exchange(rare, rare + hwy::PopCount(lanes.raw)));
  return {_mm512_mask_expand_epi8(source.raw, lanes.raw, source.raw)};
}

#else

/// For each set of eight lanes, their numbers from the first byte on.
constexpr auto kMembers = [] {
  std::array<std::array<std::uint8_t, 8>, 256> members{};
  for (unsigned set = 0; set < 256; ++set) {
    for (std::uint8_t lane = 0, count = 0; lane < 8; ++lane) {
      if ((set >> lane & 1) != 0) members[set][count++] = lane;
    }
  }
  return members;
}();

HWY_INLINE void put_rare(const std::uint8_t* symbols, hn::Mask<ByteTag> lanes,
                         std::uint8_t*& rare) {
  const hn::Full64<std::uint8_t> eight;
  const std::uint64_t bits = bits_of(lanes);
#pragma GCC unroll 8
  for (std::size_t lane = 0; lane < kLanes; lane += 8) {
    const std::uint64_t set = bits >> lane & 0xFF;
    hn::StoreU(hn::TableLookupBytes(hn::LoadU(eight, symbols + lane),
                                    hn::LoadU(eight, kMembers[set].data())),
               eight, rare);
    rare += hwy::PopCount(set);
  }
}

/// Within a block of 16, a lane's symbol is as far on as there are chosen lanes before it. A chosen
/// lane is -1, so the complement of their prefix sum is that number.
HWY_INLINE Vector take_rare(hn::Mask<ByteTag> lanes, const std::uint8_t*& rare) {
  Vector count = hn::VecFromMask(kBytes, lanes);
  // Shifts within quadwords need no shuffle unit, which is the busiest.
  const hn::Repartition<std::uint64_t, ByteTag> quads;
  count = hn::Add(count, hn::BitCast(kBytes, hn::ShiftLeft<8>(hn::BitCast(quads, count))));
  count = hn::Add(count, hn::BitCast(kBytes, hn::ShiftLeft<16>(hn::BitCast(quads, count))));
  count = hn::Add(count, hn::BitCast(kBytes, hn::ShiftLeft<32>(hn::BitCast(quads, count))));
  alignas(16) static constexpr std::array<std::uint8_t, 16> kLastOfLowerHalf{
      0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 7, 7, 7, 7, 7, 7, 7, 7};
  count = hn::Add(count,
                  hn::TableLookupBytesOr0(count, hn::LoadDup128(kBytes, kLastOfLowerHalf.data())));
  const std::uint64_t bits = bits_of(lanes);
  const auto block = [&](int index) HWY_ATTR {
    const std::uint64_t before = bits & ((std::uint64_t{1} << 16 * index) - 1);
    return hn::LoadU(hn::Full128<std::uint8_t>(), rare + hwy::PopCount(before));
  };
#if HWY_TARGET == HWY_AVX3
  Vector source{_mm512_zextsi128_si512(block(0).raw)};
  source.raw = _mm512_inserti32x4(source.raw, block(1).raw, 1);
  source.raw = _mm512_inserti32x4(source.raw, block(2).raw, 2);
  source.raw = _mm512_inserti32x4(source.raw, block(3).raw, 3);
#elif HWY_TARGET == HWY_AVX2
  const Vector source = hn::Combine(kBytes, block(1), block(0));
#else
  const Vector source = block(0);
#endif
  rare += hwy::PopCount(bits);
  return hn::TableLookupBytesOr0(source, hn::Not(count));
}

#endif

// Four lines of symbols, a to d, share a line of short codes, each byte of which is dd cc bb aa.
constexpr std::size_t kShortSpan = kShortsPerByte * kLine;

/// How far above a symbol's low bits the short code of the number `at` in a span lies.
constexpr int short_shift(std::size_t at) {
  return kShortBits * static_cast<int>(at / kLine) - kSymbolShift;
}

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX3_DL

/// A vector holds two lines, each with a shift of its own.
HWY_INLINE __m512i by_line(int lower, int upper) {
  return _mm512_setr_epi32(lower, lower, lower, lower, lower, lower, lower, lower, upper, upper,
                           upper, upper, upper, upper, upper, upper);
}

HWY_INLINE Vector get_shorts(const std::uint8_t* shorts, std::size_t at) {
  const __m512i twice = _mm512_maskz_broadcast_i64x4(0xFF, _mm256_loadu_epi8(shorts));
  return {
      _mm512_maskz_rorv_epi32(0xFFFF, twice, by_line(short_shift(at), short_shift(at + kLine)))};
}

HWY_INLINE void put_shorts(const std::array<Vector, 2>& codes, std::uint8_t* shorts) {
  const Vector both{_mm512_maskz_rolv_epi32(0xFFFF,
                                            hn::Or(codes[0], slide<2 * kShortBits>(codes[1])).raw,
                                            by_line(short_shift(0), short_shift(kLine)))};
  const hn::Half<ByteTag> line;
  hn::StoreU(hn::Or(hn::LowerHalf(line, both), hn::UpperHalf(line, both)), line, shorts);
}

#else

HWY_INLINE Vector shift(Vector vector, int left) {
  return left < 0 ? hn::ShiftRightSame(vector, -left) : hn::ShiftLeftSame(vector, left);
}

/// The short codes from `at` on, with any values around kShortMask.
HWY_INLINE Vector get_shorts(const std::uint8_t* shorts, std::size_t at) {
  return shift(load(shorts + at % kLine), -short_shift(at));
}

HWY_INLINE void put_shorts(const std::array<Vector, kShortSpan / kLanes>& codes,
                           std::uint8_t* shorts) {
  for (std::size_t column = 0; column < kLine; column += kLanes) {
    Vector packed = all(0);
#pragma GCC unroll 4
    for (std::size_t at = 0; at < kShortSpan; at += kLine) {
      packed = hn::Or(packed, shift(codes[(at + column) / kLanes], short_shift(at)));
    }
    store(packed, shorts + column);
  }
}

#endif

}  // namespace floats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
