// Encodes a round in four passes: look_up, renormalise, divide and place.
#include "support/nibble-rans/nibble_rans.hpp"

#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(WEIGHTMILL_SIMD_TARGETS | HWY_AVX3))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "support/nibble-rans/encoder.cpp"
#include <hwy/foreach_target.h>

#include "support/nibble-rans/lanes-inl.hpp"

#ifndef WEIGHTMILL_NIBBLE_ENCODER_TABLES
#define WEIGHTMILL_NIBBLE_ENCODER_TABLES
namespace nibble_rans {
/// By frequency.
constexpr auto kReciprocals = [] {
  std::array<std::uint16_t, kSlots> table{};
  for (unsigned frequency = 1; frequency < kSlots; ++frequency) {
    table[frequency] = static_cast<std::uint16_t>(std::min(0x10000 / frequency, 0xFFFFU));
  }
  return table;
}();

/// For two nibbles in a byte, how often each of the sixteen occurs.
alignas(64) constexpr auto kPairCounts = [] {
  std::array<std::array<std::uint8_t, 16>, 256> counts{};
  for (unsigned pair = 0; pair < counts.size(); ++pair) {
    ++counts[pair][pair % 16];
    ++counts[pair][pair / 16];
  }
  return counts;
}();
}  // namespace nibble_rans
#endif

HWY_BEFORE_NAMESPACE();
namespace nibble_rans::HWY_NAMESPACE {

/// For each way, the reciprocal of its first nibble's frequency.
struct Divisors {
  alignas(64) std::array<std::uint16_t, kWays> reciprocals;
};

template <std::size_t kSpan>
HWY_INLINE void look_up(const Table* tables, [[maybe_unused]] const Reciprocals* reciprocals,
                        const std::uint8_t* classes, const std::uint8_t* nibbles,
                        Intervals& intervals, Divisors& divisors) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kSpan != 1) {
    for (std::size_t at = 0; at < kRound; at += kWidth) {
      const Vector pairs = hn::LoadU(kBytes, nibbles + at);
      look_up(load_tables<kSpan>(tables, classes + at / kSpan), pairs, intervals, at);
      const auto [lows, highs] = load_tables<kSpan>(reciprocals, classes + at / kSpan);
      const Halves low = first_of(hn::BitCast(kHalves, hn::TableLookupBytes(lows, pairs)));
      const Halves high =
          hn::ShiftLeft<8>(hn::BitCast(kHalves, hn::TableLookupBytes(highs, pairs)));
      hn::Store(hn::Or(low, high), kHalves, &divisors.reciprocals[at / 2]);
    }
    return;
  }
#endif
  for (std::size_t at = 0; at < kRound; ++at) {
    const Table& table = tables[classes[at / kSpan]];
    const std::uint8_t nibble = nibbles[at];
    *intervals.frequency(at) = table.frequency[nibble];
    *intervals.start(at) = table.start[nibble];
  }
  for (std::size_t way = 0; way < kWays; ++way) {
    divisors.reciprocals[way] = kReciprocals[*intervals.frequency(2 * way)];
  }
}

#if HWY_TARGET == HWY_AVX3
/// Writes the lanes in `set` just below `words`, and returns the first.
HWY_INLINE std::uint8_t* collect_words(Halves lanes, std::uint32_t set, std::uint8_t* words) {
  const auto collect = [&](__m256i half, __mmask16 chosen) HWY_ATTR {
    const auto count = static_cast<unsigned>(hwy::PopCount(chosen));
    const __m512i wide = _mm512_maskz_cvtepu16_epi32(kAllLanes, half);
    words -= 2 * count;
    _mm512_mask_cvtepi32_storeu_epi16(words, static_cast<__mmask16>(_bzhi_u32(kAllLanes, count)),
                                      _mm512_mask_compress_epi32(wide, chosen, wide));
  };
  collect(_mm512_maskz_extracti64x4_epi64(0xF, lanes.raw, 1), static_cast<__mmask16>(set >> 16));
  collect(hn::LowerHalf(lanes).raw, static_cast<__mmask16>(set));
  return words;
}
#endif

/// Shifts a word out of each state that would overflow, and returns the first word.
HWY_INLINE std::uint8_t* renormalise(const Intervals& intervals, const Holes& holes, States& states,
                                     std::uint8_t* words) {
  for (std::size_t way = kWays; way != 0;) {
    way -= hn::Lanes(kHalves);
    const Halves low = hn::Load(kHalves, &states.low[way]);
    const Halves high = hn::Load(kHalves, &states.high[way]);
    const Halves area = rectangle_at(intervals, holes, way).area;
#if HWY_TARGET == HWY_AVX3
    const hn::Mask<decltype(kHalves)> full{_mm512_cmpge_epu16_mask(high.raw, area.raw)};
#else
    const auto full = hn::Eq(hn::Max(high, area), high);
#endif
#if HWY_TARGET == HWY_SCALAR
    std::memcpy(words - 2, &states.low[way], 2);
    words -= 2 * hn::CountTrue(kHalves, full);
#elif HWY_TARGET == HWY_AVX3
    words = collect_words(low, full.raw, words);
#else
    const auto sets = sets_of(full);
    for (std::size_t block = kWidth / 16; block-- != 0;) {
      const auto lows =
          hn::Load(kBlock, reinterpret_cast<const std::uint8_t*>(&states.low[way + 8 * block]));
      const auto shuffle = hn::Load(kBlock, kWordShuffles<true>[sets[block]].data());
      hn::StoreU(hn::TableLookupBytes(lows, shuffle), kBlock, words - 16);
      words -= 2 * hwy::PopCount(sets[block]);
    }
#endif
    hn::Store(hn::IfThenElse(full, high, low), kHalves, &states.low[way]);
    hn::Store(hn::IfThenZeroElse(full, high), kHalves, &states.high[way]);
  }
  return words;
}

/// The whole number nearest to each state over its area, or nearly so, modulo 2^16. It needs
/// the rounding to nearest that the host sets.
HWY_INLINE Halves divide_roughly(Halves high, Halves low, Halves area) {
#if HWY_TARGET == HWY_AVX3
  const auto quotient = [](__m512i states, __m512i areas) HWY_ATTR {
    const __m512 real = _mm512_div_ps(_mm512_maskz_cvtepu32_ps(kAllLanes, states),
                                      _mm512_maskz_cvtepi32_ps(kAllLanes, areas));
    // Packing saturates, and 2^16 has to wrap.
    return _mm512_and_si512(_mm512_maskz_cvtps_epi32(kAllLanes, real), _mm512_set1_epi32(0xFFFF));
  };
  const __m512i zero = _mm512_setzero_si512();
  return {_mm512_packus_epi32(
      quotient(_mm512_unpacklo_epi16(low.raw, high.raw), _mm512_unpacklo_epi16(area.raw, zero)),
      quotient(_mm512_unpackhi_epi16(low.raw, high.raw), _mm512_unpackhi_epi16(area.raw, zero)))};
#elif HWY_TARGET == HWY_SCALAR
  const std::uint32_t state = std::uint32_t{hn::GetLane(high)} << 16 | hn::GetLane(low);
  const std::uint32_t divisor = hn::GetLane(area);
  return hn::Set(kHalves, static_cast<std::uint16_t>((state + divisor / 2) / divisor));
#else
  constexpr hn::Repartition<std::uint32_t, decltype(kHalves)> kPairs;
  constexpr hn::RebindToSigned<decltype(kPairs)> kSigned;
  constexpr hn::RebindToFloat<decltype(kPairs)> kFloats;
  // From 2^16 up, a float has the whole part just above this many bits.
  constexpr int kFractionBits = 7;
  const auto quotient = [&](auto lanes_of) HWY_ATTR {
    const auto real = [&](Halves halves) HWY_ATTR {
      return hn::ConvertTo(kFloats, hn::BitCast(kSigned, lanes_of(hn::BitCast(kPairs, halves))));
    };
    const auto state = hn::MulAdd(real(high), hn::Set(kFloats, 65536), real(low));
    return hn::BitCast(kPairs, hn::Add(hn::Div(state, real(area)), hn::Set(kFloats, 65536.5F)));
  };
  const auto even =
      quotient([&](auto pairs) HWY_ATTR { return hn::And(pairs, hn::Set(kPairs, 0xFFFF)); });
  const auto odd = quotient([](auto pairs) HWY_ATTR { return hn::ShiftRight<16>(pairs); });
  return hn::OddEven(hn::BitCast(kHalves, hn::ShiftLeft<16 - kFractionBits>(odd)),
                     hn::BitCast(kHalves, hn::ShiftRight<kFractionBits>(even)));
#endif
}

/// Leaves each state's quotient by its area in the high half, and the remainder in the low.
///
/// The quotient is below 2^16, so the estimate is within 0.52 of it. The remainder is then within
/// 0.52 areas of zero, which kMaxFrequency keeps to 16 signed bits, and its sign gives the exact
/// result on every processor.
HWY_INLINE void divide(const Intervals& intervals, const Holes& holes, States& states) {
  constexpr hn::RebindToSigned<decltype(kHalves)> kSigned;
  for (std::size_t way = 0; way < kWays; way += hn::Lanes(kHalves)) {
    const Halves area = rectangle_at(intervals, holes, way).area;
    const Halves low = hn::Load(kHalves, &states.low[way]);
    const Halves rough = divide_roughly(hn::Load(kHalves, &states.high[way]), low, area);
    const Halves rest = hn::Sub(low, hn::Mul(rough, area));
    const Halves over = hn::BitCast(kHalves, hn::ShiftRight<15>(hn::BitCast(kSigned, rest)));
    hn::Store(hn::Add(rough, over), kHalves, &states.high[way]);
    hn::Store(hn::Add(rest, hn::And(over, area)), kHalves, &states.low[way]);
  }
}

/// Turns each remainder into the slots at that place in its rectangle. A rank is below 2^16, so
/// the reciprocal gives its row or the one before.
HWY_INLINE void place(const Intervals& intervals, const Divisors& divisors, const Holes& holes,
                      States& states) {
  constexpr hn::RebindToSigned<decltype(kHalves)> kSigned;
  for (std::size_t way = 0; way < kWays; way += hn::Lanes(kHalves)) {
    const Rectangle rectangle = rectangle_at(intervals, holes, way);
    const Halves rank = hn::Load(kHalves, &states.low[way]);
    const Halves row = hn::MulHigh(rank, hn::Load(kHalves, &divisors.reciprocals[way]));
    const Halves column = hn::Sub(rank, hn::Mul(row, rectangle.width));
    const auto fits = hn::RebindMask(
        kHalves, hn::Lt(hn::BitCast(kSigned, column), hn::BitCast(kSigned, rectangle.width)));
    const Halves gap = hn::Sub(hn::Set(kHalves, kSlots), rectangle.width);
    const Halves slots = hn::Add(hn::Add(rectangle.corner, hn::ShiftLeft<8>(row)), column);
    hn::Store(hn::Add(slots, hn::IfThenZeroElse(fits, gap)), kHalves, &states.low[way]);
  }
}

/// Whether every nibble of a round, holes aside, has a frequency that `divide` can take.
inline bool all_have_slots(const Tables& tables, Intervals& intervals) {
  for (std::size_t at = 0; at < kRound; ++at) {
    if (tables.hole_span != 0 && (at + 1) % tables.hole_span == 0) continue;
    if (*intervals.frequency(at) == 0 || *intervals.frequency(at) > kMaxFrequency) return false;
  }
  return true;
}

template <std::size_t kSpan>
std::uint8_t* encode_rounds(Tables tables, const Reciprocals* reciprocals, States& stored,
                            wm::Bytes nibbles, const std::uint8_t* classes, Ahead ahead,
                            std::uint8_t* words) {
  const Holes holes = holes_of(tables);
  States states = stored;  // A copy can stay in registers.
  Intervals intervals;
  Divisors divisors;
  for (std::size_t at = nibbles.size(); at != 0;) {
    at -= kRound;
    prefetch(ahead, at / kRound);
    look_up<kSpan>(tables.by_class.data(), reciprocals, classes + at / kSpan, &nibbles[at],
                   intervals, divisors);
    assert(all_have_slots(tables, intervals));
    words = renormalise(intervals, holes, states, words);
    divide(intervals, holes, states);
    place(intervals, divisors, holes, states);
  }
  stored = states;
  return words;
}

std::uint8_t* encode(const Tables& tables, const Reciprocals* reciprocals, States& states,
                     wm::Bytes nibbles, const std::uint8_t* classes, const Ahead& ahead,
                     std::uint8_t* words) {
  const auto rounds = tables.class_span == 1    ? encode_rounds<1>
                      : tables.class_span == 16 ? encode_rounds<16>
                                                : encode_rounds<32>;
  return rounds(tables, reciprocals, states, nibbles, classes, ahead, words);
}

#if HWY_TARGET != HWY_SCALAR
/// Sums a span's counts in a vector, so that no increment waits for another in memory.
template <std::size_t kSpan>
void count_spans(bool holes, wm::Bytes nibbles, const std::uint8_t* classes, Counts* by_class) {
  constexpr hn::CappedTag<std::uint8_t, 16> kSums;
  constexpr hn::CappedTag<std::uint32_t, 16> kCounts;
  constexpr hn::Rebind<std::uint8_t, decltype(kCounts)> kSomeSums;
  const auto* pair_counts = reinterpret_cast<const std::uint8_t*>(&kPairCounts);
  for (std::size_t round = 0; round < nibbles.size(); round += kRound) {
    std::array<std::uint16_t, kWays> offsets;
    std::memcpy(offsets.data(), &nibbles[round], kRound);
    for (std::uint16_t& pair : offsets) pair = (pair | pair << 4) & 0x0FF0;
    HWY_FENCE;
    for (std::size_t at = 0; at < kRound; at += kSpan) {
      auto sums = hn::Zero(kSums);
      for (std::size_t pair = at / 2; pair < (at + kSpan) / 2; ++pair) {
        sums = hn::Add(sums, hn::Load(kSums, pair_counts + offsets[pair]));
      }
      // A comparison's mask is -1.
      const auto hole = hn::Set(kSums, holes ? nibbles[round + at + kSpan - 1] : 16);
      sums = hn::Add(sums, hn::VecFromMask(kSums, hn::Eq(hn::Iota(kSums, 0), hole)));
      alignas(16) std::array<std::uint8_t, 16> bytes;
      hn::Store(sums, kSums, bytes.data());
      Counts& counts = by_class[*classes++];
      for (std::size_t lane = 0; lane < counts.size(); lane += hn::Lanes(kCounts)) {
        const auto added = hn::PromoteTo(kCounts, hn::LoadU(kSomeSums, &bytes[lane]));
        hn::StoreU(hn::Add(hn::LoadU(kCounts, &counts[lane]), added), kCounts, &counts[lane]);
      }
    }
  }
}
#endif

void count(const Tables& tables, wm::Bytes nibbles, const std::uint8_t* classes, Counts* by_class) {
  const bool holes = tables.hole_span != 0;
#if HWY_TARGET != HWY_SCALAR
  if (tables.class_span != 1 && (!holes || tables.hole_span == tables.class_span)) {
    return (tables.class_span == 16 ? count_spans<16> : count_spans<32>)(holes, nibbles, classes,
                                                                         by_class);
  }
#endif
  const int shift = std::countr_zero(tables.class_span);
  const std::size_t stride = holes ? tables.hole_span : 32;
  // Going across spans keeps increments of one counter apart.
  for (std::size_t place = 0; place < stride - (holes ? 1 : 0); ++place) {
    for (std::size_t at = place; at < nibbles.size(); at += stride) {
      ++by_class[classes[at >> shift]][nibbles[at]];
    }
  }
}

}  // namespace nibble_rans::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nibble_rans {

HWY_EXPORT(encode);
HWY_EXPORT(count);

void count_nibbles(const Tables& tables, wm::Bytes nibbles, const std::uint8_t* classes,
                   Counts* by_class) {
  assert(tables.is_valid() && nibbles.size() % kRound == 0);
  HWY_DYNAMIC_DISPATCH(count)(tables, nibbles, classes, by_class);
}

Encoder::Encoder(const Tables& tables, wm::Buffer room)
    : tables_(tables), room_(room), words_(room.last(sizeof(States)).data()) {
  reciprocals_.reserve(tables.by_class.size());
  for (const Table& table : tables.by_class) {
    Reciprocals& bytes = reciprocals_.emplace_back();
    for (std::size_t nibble = 0; nibble < 16; ++nibble) {
      bytes.low[nibble] = static_cast<std::uint8_t>(kReciprocals[table.frequency[nibble]]);
      bytes.high[nibble] = static_cast<std::uint8_t>(kReciprocals[table.frequency[nibble]] >> 8);
    }
  }
}

bool Encoder::prepend(wm::Bytes nibbles, const std::uint8_t* classes, const Ahead& ahead) {
  assert(tables_.is_valid() && nibbles.size() % kRound == 0);
  // A nibble adds a byte at most, and a vector store reaches 16 bytes below the words.
  if (words_ - room_.data() < std::ssize(nibbles) + 16) return false;
  for (; carried_ < kCarriedRounds && !nibbles.empty(); ++carried_) {
    const wm::Bytes last = nibbles.last(kRound);
    for (std::size_t way = 0; way < kWays; ++way) {
      const unsigned pair = last[2 * way] | last[2 * way + 1] << 4;
      states_.low[way] |= static_cast<std::uint16_t>(pair << 8 * carried_);
    }
    nibbles = nibbles.first(nibbles.size() - kRound);
  }
  words_ = HWY_DYNAMIC_DISPATCH(encode)(tables_, reciprocals_.data(), states_, nibbles, classes,
                                        ahead, words_);
  return true;
}

wm::Bytes Encoder::finish() {
  wm::Builder stored;
  for (std::size_t way = 0; way < kWays; ++way) stored.u16(states_.low[way]).u16(states_.high[way]);
  wm::copy(stored.bytes(), room_.last(sizeof(States)));
  return room_.subspan(words_ - room_.data());
}

}  // namespace nibble_rans
#endif
