#include "codecs/quant-model/codes.hpp"

#include <cassert>
#include <cstring>

#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(WEIGHTMILL_SIMD_TARGETS | HWY_AVX3))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/quant-model/codes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace quant::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Few processors shift bytes, so these shift pairs of them. The caller masks off, or does not have,
// the bits that cross into a neighbour.
template <class Vector>
using Pairs =
    hn::Repartition<hwy::UnsignedFromSize<sizeof(Vector) == 1 ? 1 : 2>, hn::DFromV<Vector>>;
template <class Vector>
HWY_INLINE Vector shift_left(Vector bytes, int bits) {
  return hn::BitCast(hn::DFromV<Vector>(),
                     hn::ShiftLeftSame(hn::BitCast(Pairs<Vector>(), bytes), bits));
}
template <class Vector>
HWY_INLINE Vector shift_right(Vector bytes, int bits) {
  return hn::BitCast(hn::DFromV<Vector>(),
                     hn::ShiftRightSame(hn::BitCast(Pairs<Vector>(), bytes), bits));
}

/// Moves a field of `kWidth` bits, whose runs are multiples of `kRun`. It lies `shift` bits up in
/// the codes, and is unpacked after the field below it.
template <int kWidth, std::size_t kRun>
struct Runs {
  static constexpr hn::CappedTag<std::uint8_t, kRun> kTag{};
  static constexpr int kRunsPerByte = 8 / kWidth;
  static constexpr std::uint8_t kMask = (1 << kWidth) - 1;
  /// Whole bytes are two's complement.
  static constexpr std::uint8_t kFlip = kWidth == 8 ? 0x80 : 0;

  static std::size_t first_code(std::size_t byte, std::size_t run) {
    return (byte & ~(run - 1)) * kRunsPerByte + (byte & (run - 1));
  }

  static void unpack(Layout layout, CodeField field, int shift, const std::uint8_t* blocks,
                     std::size_t count, std::uint8_t* codes) {
    for (std::size_t at = 0; at < layout.weights / kRunsPerByte; at += hn::Lanes(kTag)) {
      const std::uint8_t* from = blocks + field.offset + at;
      std::uint8_t* to = codes + first_code(at, field.run);
      for (std::size_t block = 0; block < count; ++block) {
        const auto packed =
            hn::Xor(hn::LoadU(kTag, from + block * layout.bytes), hn::Set(kTag, kFlip));
        for (int k = 0; k < kRunsPerByte; ++k) {
          std::uint8_t* run = to + block * layout.weights + std::size_t{field.run} * k;
          auto bits = hn::And(shift_right(packed, k * kWidth), hn::Set(kTag, kMask));
          if (shift != 0) bits = hn::Or(shift_left(bits, shift), hn::LoadU(kTag, run));
          hn::StoreU(bits, kTag, run);
        }
      }
    }
  }

  static void pack(Layout layout, CodeField field, int shift, const std::uint8_t* codes,
                   std::size_t count, std::uint8_t* blocks) {
    for (std::size_t at = 0; at < layout.weights / kRunsPerByte; at += hn::Lanes(kTag)) {
      const std::uint8_t* from = codes + first_code(at, field.run);
      std::uint8_t* to = blocks + field.offset + at;
      for (std::size_t block = 0; block < count; ++block) {
        auto packed = hn::Set(kTag, kFlip);
        for (int k = 0; k < kRunsPerByte; ++k) {
          auto bits = hn::LoadU(kTag, from + block * layout.weights + std::size_t{field.run} * k);
          if (shift != 0) bits = shift_right(bits, shift);
          bits = hn::And(bits, hn::Set(kTag, kMask));
          packed = hn::Xor(packed, shift_left(bits, k * kWidth));
        }
        hn::StoreU(packed, kTag, to + block * layout.bytes);
      }
    }
  }
};

/// The same for a high field of one bit in runs of one, eight codes to a word.
struct Bits {
  static constexpr std::uint64_t kEachByte = 0x0101010101010101;
  /// Bit i of byte i.
  static constexpr std::uint64_t kDiagonal = 0x8040201008040201;
  /// A product with this has the low bits of eight bytes in its top byte.
  static constexpr std::uint64_t kGatherBits = 0x0102040810204080;

  static void unpack(Layout layout, CodeField field, int shift, const std::uint8_t* blocks,
                     std::size_t count, std::uint8_t* codes) {
    for (std::size_t block = 0; block < count; ++block) {
      for (std::size_t at = 0; at < layout.weights / 8; ++at, codes += 8) {
        const std::uint64_t copies = blocks[block * layout.bytes + field.offset + at] * kEachByte;
        // Adding 127 carries any bit of a byte to its top.
        const std::uint64_t bits = ((copies & kDiagonal) + 127 * kEachByte) >> 7;
        std::uint64_t eight = 0;
        std::memcpy(&eight, codes, 8);
        eight |= (bits & kEachByte) << shift;
        std::memcpy(codes, &eight, 8);
      }
    }
  }

  static void pack(Layout layout, CodeField field, int shift, const std::uint8_t* codes,
                   std::size_t count, std::uint8_t* blocks) {
    for (std::size_t block = 0; block < count; ++block) {
      for (std::size_t at = 0; at < layout.weights / 8; ++at, codes += 8) {
        std::uint64_t eight = 0;
        std::memcpy(&eight, codes, 8);
        blocks[block * layout.bytes + field.offset + at] =
            static_cast<std::uint8_t>((eight >> shift & kEachByte) * kGatherBits >> 56);
      }
    }
  }
};

/// Calls `body(mover, field, shift)` for the layout's code fields, the low one first.
template <class Body>
void each_field(const Layout& layout, Body body) {
  const CodeField low = layout.low;
  const CodeField high = layout.high;
  if (low.width == 8) body(Runs<8, 32>{}, low, 0);
  if (low.width == 4 && low.run == 16) body(Runs<4, 16>{}, low, 0);
  if (low.width == 4 && low.run != 16) body(Runs<4, 32>{}, low, 0);
  if (low.width == 2) body(Runs<2, 32>{}, low, 0);
  if (high.width == 2) body(Runs<2, 32>{}, high, low.width);
  if (high.width == 1 && high.run == 1) body(Bits{}, high, low.width);
  if (high.width == 1 && high.run != 1) body(Runs<1, 32>{}, high, low.width);
}

void unpack(const Layout& layout, const std::uint8_t* blocks, std::size_t count,
            std::uint8_t* codes) {
  each_field(layout, [&](auto mover, CodeField field, int shift)
                         HWY_ATTR { mover.unpack(layout, field, shift, blocks, count, codes); });
}

void pack(const Layout& layout, const std::uint8_t* codes, std::size_t count,
          std::uint8_t* blocks) {
  each_field(layout, [&](auto mover, CodeField field, int shift)
                         HWY_ATTR { mover.pack(layout, field, shift, codes, count, blocks); });
}

/// A key is a rank above a place, so the least key of a sub-block is its peak.
template <unsigned kSub>
std::uint8_t* take_peaks_singly(unsigned bits, std::uint8_t* codes, wm::Buffer peaks,
                                std::uint8_t* escapes) {
  constexpr hn::CappedTag<std::int16_t, 16> kKeys;
  constexpr hn::Rebind<std::uint8_t, decltype(kKeys)> kCodes;
  constexpr int kRankShift = std::countr_zero(kSub);
  constexpr unsigned kEscape = 256 - kSub;
  const auto last_rank = hn::Set(kKeys, static_cast<std::int16_t>((2 << bits) - 1));
  for (std::uint8_t& peak : peaks) {
    auto least = hn::Set(kKeys, INT16_MAX);
    for (std::size_t at = 0; at < kSub; at += hn::Lanes(kKeys)) {
      const auto twice = hn::ShiftLeft<1>(hn::PromoteTo(kKeys, hn::LoadU(kCodes, codes + at)));
      const auto rank = hn::Min(twice, hn::Sub(last_rank, twice));
      least = hn::Min(least, hn::Add(hn::ShiftLeft<kRankShift>(rank), hn::Iota(kKeys, at)));
    }
    unsigned key = hn::GetLane(hn::MinOfLanes(kKeys, least));
    const unsigned place = key % kSub;
    if (HWY_UNLIKELY(key >= kEscape)) {
      *escapes++ = codes[place];
      key = kEscape + place;
    }
    peak = static_cast<std::uint8_t>(key);
    codes[place] = codes[kSub - 1];
    codes += kSub;
  }
  return escapes;
}

template <unsigned kSub>
HWY_INLINE std::array<std::uint8_t, 16> codes_by_rank(unsigned bits) {
  std::array<std::uint8_t, 16> codes{};
  for (unsigned rank = 0; rank < 256 / kSub; ++rank) {
    codes[rank] = static_cast<std::uint8_t>(rank % 2 == 0 ? rank / 2 : (1 << bits) - 1 - rank / 2);
  }
  return codes;
}

template <unsigned kSub>
HWY_INLINE void restore_peaks_singly(const std::uint8_t* by_rank, wm::Bytes peaks,
                                     wm::Cursor& escapes, std::uint8_t* codes) {
  for (const unsigned peak : peaks) {
    codes[kSub - 1] = codes[peak % kSub];
    codes[peak % kSub] = HWY_LIKELY(peak < 256 - kSub) ? by_rank[peak / kSub] : escapes.u8();
    codes += kSub;
  }
}

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
constexpr hn::ScalableTag<std::uint8_t> kCodes;
using Codes = hn::Vec<decltype(kCodes)>;

/// Gives each lane the least of its sub-block.
template <unsigned kSub>
HWY_INLINE Codes least_of_sub_blocks(Codes keys) {
  if constexpr (kSub == 32) keys = hn::Min(keys, hn::SwapAdjacentBlocks(keys));
  keys = hn::Min(keys, hn::CombineShiftRightBytes<8>(kCodes, keys, keys));
  keys = hn::Min(keys, hn::CombineShiftRightBytes<4>(kCodes, keys, keys));
  keys = hn::Min(keys, hn::CombineShiftRightBytes<2>(kCodes, keys, keys));
  return hn::Min(keys, hn::CombineShiftRightBytes<1>(kCodes, keys, keys));
}

/// Gives each lane the last code of its sub-block.
template <unsigned kSub>
HWY_INLINE Codes last_of_sub_blocks(Codes codes) {
  if constexpr (kSub == 32) {
    constexpr hn::Repartition<std::uint32_t, decltype(kCodes)> kFours;
    const auto lasts = hn::IndicesFromVec(kFours, hn::Or(hn::Iota(kFours, 0), hn::Set(kFours, 7)));
    codes = hn::BitCast(kCodes, hn::TableLookupLanes(hn::BitCast(kFours, codes), lasts));
  }
  return hn::TableLookupBytes(codes, hn::Set(kCodes, 15));
}

/// Stores the first lane of each sub-block.
template <unsigned kSub>
HWY_INLINE void store_firsts(Codes lanes, std::uint8_t* firsts) {
  constexpr hn::Repartition<std::uint32_t, decltype(kCodes)> kFours;
  constexpr hn::Full128<std::uint8_t> kBlock;
  const auto starts = hn::And(hn::ShiftLeft<std::countr_zero(kSub / 4)>(hn::Iota(kFours, 0)),
                              hn::Set(kFours, hn::MaxLanes(kFours) - 1));
  const auto fours =
      hn::TableLookupLanes(hn::BitCast(kFours, lanes), hn::IndicesFromVec(kFours, starts));
#if HWY_TARGET == HWY_AVX3
  const auto block = hn::BitCast(kBlock, hn::LowerHalf(hn::LowerHalf(fours)));
#else
  const auto block = hn::BitCast(kBlock, hn::LowerHalf(fours));
#endif
  constexpr hn::CappedTag<std::uint8_t, hn::MaxLanes(kCodes) / kSub> kFirsts;
  hn::StoreU(hn::TableLookupBytes(block, hn::ShiftLeft<2>(hn::Iota(kFirsts, 0))), kFirsts, firsts);
}

/// Takes peaks a vector at a time, with keys of one byte. Those cannot order escapes, so a vector
/// that has one is left to `take_peaks_singly`.
template <unsigned kSub>
std::uint8_t* take_peaks_of(unsigned bits, std::uint8_t* codes, wm::Buffer peaks,
                            std::uint8_t* escapes) {
  constexpr std::size_t kSubs = hn::MaxLanes(kCodes) / kSub;
  const Codes places = hn::And(hn::Iota(kCodes, 0), hn::Set(kCodes, kSub - 1));
  const Codes top = hn::Set(kCodes, static_cast<std::uint8_t>((1 << bits) - 1));
  const Codes escape = hn::Set(kCodes, 256 / kSub - 1);
  std::size_t sub = 0;
  for (; sub + kSubs <= peaks.size(); sub += kSubs, codes += kSubs * kSub) {
    const Codes code = hn::LoadU(kCodes, codes);
    const Codes below_top = hn::Sub(top, code);
    const Codes ranks = hn::Min(hn::Min(hn::SaturatedAdd(code, code), escape),
                                hn::Or(hn::SaturatedAdd(below_top, below_top), hn::Set(kCodes, 1)));
    const Codes keys = hn::Or(shift_left(ranks, std::countr_zero(kSub)), places);
    const Codes least = least_of_sub_blocks<kSub>(keys);
    if (HWY_UNLIKELY(!hn::AllFalse(kCodes, hn::Eq(least, hn::Set(kCodes, 256 - kSub))))) {
      escapes = take_peaks_singly<kSub>(bits, codes, peaks.subspan(sub, kSubs), escapes);
      continue;
    }
    hn::StoreU(hn::IfThenElse(hn::Eq(keys, least), last_of_sub_blocks<kSub>(code), code), kCodes,
               codes);
    store_firsts<kSub>(least, &peaks[sub]);
  }
  return take_peaks_singly<kSub>(bits, codes, peaks.subspan(sub), escapes);
}
#else
template <unsigned kSub>
constexpr auto take_peaks_of = take_peaks_singly<kSub>;
#endif

#if HWY_TARGET == HWY_AVX3
/// With four sub-blocks to a vector, shuffles beat single bytes. Returns how many it restored.
std::size_t restore_short_peaks(const std::uint8_t* by_rank, wm::Bytes peaks, wm::Cursor& escapes,
                                std::uint8_t* codes) {
  constexpr hn::Repartition<std::uint32_t, decltype(kCodes)> kFours;
  const Codes last = hn::Set(kCodes, 15);
  const Codes places = hn::And(hn::Iota(kCodes, 0), last);
  const Codes owners = hn::ShiftRight<4>(hn::Iota(kCodes, 0));
  const Codes table = hn::LoadDup128(kCodes, by_rank);
  std::size_t sub = 0;
  for (; sub + 4 <= peaks.size(); sub += 4, codes += 64) {
    std::uint32_t four = 0;
    std::memcpy(&four, &peaks[sub], sizeof four);
    // An escape has all four bits of its rank.
    const std::uint32_t twos = four & four << 2;
    if (HWY_UNLIKELY((twos & twos << 1 & 0x80808080) != 0)) {
      restore_peaks_singly<16>(by_rank, peaks.subspan(sub, 4), escapes, codes);
      continue;
    }
    const Codes peak = hn::TableLookupBytes(hn::BitCast(kCodes, hn::Set(kFours, four)), owners);
    const Codes place = hn::And(peak, last);
    const Codes code = hn::LoadU(kCodes, codes);
    const Codes moved =
        hn::IfThenElse(hn::Eq(places, last), hn::TableLookupBytes(code, place), code);
    const Codes extreme = hn::TableLookupBytes(table, hn::ShiftRight<4>(peak));
    hn::StoreU(hn::IfThenElse(hn::Eq(places, place), extreme, moved), kCodes, codes);
  }
  return sub;
}
#endif

void restore(const Layout& layout, wm::Bytes peaks, wm::Cursor& escapes, std::uint8_t* codes) {
  if (layout.sub_weights == 32) {
    return restore_peaks_singly<32>(codes_by_rank<32>(layout.bits()).data(), peaks, escapes, codes);
  }
  const auto by_rank = codes_by_rank<16>(layout.bits());
#if HWY_TARGET == HWY_AVX3
  const std::size_t done = restore_short_peaks(by_rank.data(), peaks, escapes, codes);
  peaks = peaks.subspan(done);
  codes += 16 * done;
#endif
  restore_peaks_singly<16>(by_rank.data(), peaks, escapes, codes);
}

std::uint8_t* take(const Layout& layout, std::uint8_t* codes, wm::Buffer peaks,
                   std::uint8_t* escapes) {
  return (layout.sub_weights == 16 ? take_peaks_of<16> : take_peaks_of<32>)(layout.bits(), codes,
                                                                            peaks, escapes);
}

/// Raw bits are a field with runs of 32, less the byte for the last code of each sub-block.
template <int kBits>
struct Raw {
  static constexpr int kRuns = 8 / kBits;
  static constexpr std::size_t kGroup = std::size_t{32} * kRuns;
  static constexpr std::uint8_t kMask = (1 << kBits) - 1;
  static constexpr hn::CappedTag<std::uint8_t, 32> kRun{};

  static void split(std::size_t sub, wm::Buffer codes, std::uint8_t* raw) {
    for (std::size_t group = 0; group < codes.size(); group += kGroup, raw += 32 - 32 / sub) {
      for (std::size_t at = 0; at < 32; at += hn::Lanes(kRun)) {
        auto packed = hn::Zero(kRun);
        for (int k = 0; k < kRuns; ++k) {
          std::uint8_t* run = codes.data() + group + std::size_t{32} * k + at;
          const auto code = hn::LoadU(kRun, run);
          packed = hn::Or(packed, shift_left(hn::And(code, hn::Set(kRun, kMask)), k * kBits));
          hn::StoreU(hn::ShiftRight<kBits>(code), kRun, run);
        }
        hn::StoreU(packed, kRun, raw + at - (at >= sub ? 1 : 0));
#if HWY_MAX_BYTES > 16
        constexpr hn::Half<decltype(kRun)> kHalf;
        if (sub == 16) hn::StoreU(hn::UpperHalf(kHalf, packed), kHalf, raw + 15);
#endif
      }
    }
  }

  static void merge(std::size_t sub, const std::uint8_t* raw, wm::Buffer codes) {
    for (std::size_t group = 0; group < codes.size(); group += kGroup, raw += 32 - 32 / sub) {
      for (std::size_t at = 0; at < 32; at += hn::Lanes(kRun)) {
        const auto first_sub = hn::FirstN(kRun, sub - std::min(sub, at));
        const auto packed =
            hn::IfThenElse(first_sub, hn::LoadU(kRun, raw + at), hn::LoadU(kRun, raw + at - 1));
        for (int k = 0; k < kRuns; ++k) {
          std::uint8_t* run = codes.data() + group + std::size_t{32} * k + at;
          const auto low = hn::And(shift_right(packed, k * kBits), hn::Set(kRun, kMask));
          hn::StoreU(hn::Or(shift_left(hn::LoadU(kRun, run), kBits), low), kRun, run);
        }
      }
    }
  }
};

void split(const Layout& layout, wm::Buffer codes, std::uint8_t* raw) {
  if (layout.raw_bits() == 1) Raw<1>::split(layout.sub_weights, codes, raw);
  if (layout.raw_bits() == 2) Raw<2>::split(layout.sub_weights, codes, raw);
  if (layout.raw_bits() == 4) Raw<4>::split(layout.sub_weights, codes, raw);
}

void merge(const Layout& layout, const std::uint8_t* raw, wm::Buffer nibbles) {
  if (layout.raw_bits() == 1) Raw<1>::merge(layout.sub_weights, raw, nibbles);
  if (layout.raw_bits() == 2) Raw<2>::merge(layout.sub_weights, raw, nibbles);
  if (layout.raw_bits() == 4) Raw<4>::merge(layout.sub_weights, raw, nibbles);
}

}  // namespace quant::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quant {

HWY_EXPORT(unpack);
HWY_EXPORT(pack);
HWY_EXPORT(take);
HWY_EXPORT(restore);
HWY_EXPORT(split);
HWY_EXPORT(merge);

void unpack_codes(const Layout& layout, const std::uint8_t* blocks, std::size_t count,
                  std::uint8_t* codes) {
  HWY_DYNAMIC_DISPATCH(unpack)(layout, blocks, count, codes);
}

void pack_codes(const Layout& layout, const std::uint8_t* codes, std::size_t count,
                std::uint8_t* blocks) {
  HWY_DYNAMIC_DISPATCH(pack)(layout, codes, count, blocks);
}

std::uint8_t* take_peaks(const Layout& layout, std::uint8_t* codes, wm::Buffer peaks,
                         std::uint8_t* escapes) {
  assert(layout.peaks);
  return HWY_DYNAMIC_DISPATCH(take)(layout, codes, peaks, escapes);
}

void restore_peaks(const Layout& layout, wm::Bytes peaks, wm::Cursor& escapes,
                   std::uint8_t* codes) {
  assert(layout.peaks);
  HWY_DYNAMIC_DISPATCH(restore)(layout, peaks, escapes, codes);
}

void split_raw_bits(const Layout& layout, wm::Buffer codes, std::uint8_t* raw) {
  assert(codes.size() % kBatch == 0);
  HWY_DYNAMIC_DISPATCH(split)(layout, codes, raw);
}

void merge_raw_bits(const Layout& layout, const std::uint8_t* raw, wm::Buffer nibbles) {
  assert(nibbles.size() % kBatch == 0);
  HWY_DYNAMIC_DISPATCH(merge)(layout, raw, nibbles);
}

}  // namespace quant
#endif
