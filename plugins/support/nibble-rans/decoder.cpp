// Decodes a round in three passes: find_nibbles, advance and renormalise. `kUsed` is the number of
// ways that the stream has.
#include "support/nibble-rans/nibble_rans.hpp"

#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(WEIGHTMILL_SIMD_TARGETS | HWY_AVX3))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "support/nibble-rans/decoder.cpp"
#include <hwy/foreach_target.h>

#include "support/nibble-rans/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace nibble_rans::HWY_NAMESPACE {

// A slot's owner:
//
//      23       16 15         8 7        0
//     |   start   | frequency  |  nibble  |
constexpr int kFrequencyShift = 8;
constexpr int kStartShift = 16;

/// By class and slot.
std::vector<std::uint32_t> list_owners(std::span<const Table> tables) {
  std::vector<std::uint32_t> owners(tables.size() * kSlots);
  std::uint32_t* next = owners.data();
  for (const Table& table : tables) {
    for (std::uint32_t nibble = 0; nibble < 16; ++nibble) {
      const std::uint32_t frequency = table.frequency[nibble];
      next =
          std::fill_n(next, frequency,
                      nibble | frequency << kFrequencyShift | table.start[nibble] << kStartShift);
    }
  }
  assert(next == owners.data() + owners.size());
  return owners;
}

/// Finds the nibbles of a round one at a time. The fences leave the compiler two loops that it can
/// vectorise around the one that it cannot.
template <std::size_t kSpan, std::size_t kUsed>
HWY_INLINE void look_up_owners(const std::uint32_t* owners, const std::uint8_t* classes,
                               const std::uint8_t* slots, std::uint8_t* HWY_RESTRICT nibbles,
                               Intervals& intervals) {
  std::array<std::uint16_t, 2 * kUsed> keys;
  std::array<std::uint32_t, 2 * kUsed> found;
  for (std::size_t at = 0; at < 2 * kUsed; ++at)
    keys[at] = static_cast<std::uint16_t>(classes[at / kSpan] << 8 | slots[at]);
  HWY_FENCE;
  HWY_UNROLL(16)
  for (std::size_t at = 0; at < 2 * kUsed; ++at) found[at] = owners[keys[at]];
  HWY_FENCE;
  for (std::size_t at = 0; at < 2 * kUsed; ++at) {
    nibbles[at] = static_cast<std::uint8_t>(found[at]);
    *intervals.frequency(at) = static_cast<std::uint8_t>(found[at] >> kFrequencyShift);
    *intervals.start(at) = static_cast<std::uint8_t>(found[at] >> kStartShift);
  }
}

#if HWY_TARGET == HWY_AVX3
/// A binary search for the last start at or below each slot.
HWY_INLINE Vector search(Vector starts, Vector slots) {
  __m512i probe = _mm512_set1_epi8(8);
  for (char step = 4; step != 0; step /= 2) {
    const __mmask64 past =
        _mm512_cmpgt_epu8_mask(_mm512_shuffle_epi8(starts.raw, probe), slots.raw);
    const __m512i steps = _mm512_set1_epi8(step);
    probe = _mm512_mask_sub_epi8(_mm512_add_epi8(probe, steps), past, probe, steps);
  }
  const __mmask64 past = _mm512_cmpgt_epu8_mask(_mm512_shuffle_epi8(starts.raw, probe), slots.raw);
  return {_mm512_mask_sub_epi8(probe, past, probe, _mm512_set1_epi8(1))};
}

/// Deals words out to the lanes in `set`, and moves `words` past them.
HWY_INLINE Halves deal_words(std::uint32_t set, const std::uint8_t*& words) {
  const auto deal = [&](__mmask16 chosen) HWY_ATTR {
    const __m256i next = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(words));
    words += 2 * hwy::PopCount(chosen);
    const __m512i wide = _mm512_maskz_cvtepu16_epi32(kAllLanes, next);
    return _mm512_mask_expand_epi32(wide, chosen, wide);
  };
  const __m512i low = deal(static_cast<__mmask16>(set));
  const __m512i high = deal(static_cast<__mmask16>(set >> 16));
  // Packing takes four lanes from each by turns.
  return {_mm512_maskz_permutexvar_epi64(0xFF, _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7),
                                         _mm512_packus_epi32(low, high))};
}
#elif HWY_TARGET != HWY_SCALAR
/// A binary search for the last start at or below each slot. Only signed bytes compare fast.
HWY_INLINE Vector search(Vector unsigned_starts, Vector unsigned_slots) {
  constexpr hn::RebindToSigned<decltype(kBytes)> kSigned;
  const Vector sign = hn::Set(kBytes, 0x80);
  const auto starts = hn::BitCast(kSigned, hn::Xor(unsigned_starts, sign));
  const auto slots = hn::BitCast(kSigned, hn::Xor(unsigned_slots, sign));
  auto found = hn::Zero(kSigned);
  for (std::int8_t bit = 8; bit != 0; bit /= 2) {
    const auto probe = hn::Or(found, hn::Set(kSigned, bit));
    const auto past = hn::Gt(hn::TableLookupBytes(starts, probe), slots);
    found = bit == 1 ? hn::Add(probe, hn::VecFromMask(kSigned, past))
                     : hn::IfThenElse(past, found, probe);
  }
  return hn::BitCast(kBytes, found);
}
#endif

template <std::size_t kSpan, std::size_t kUsed>
HWY_INLINE void find_nibbles(const Tables& tables, std::vector<std::uint32_t>& owners,
                             const States& states, const std::uint8_t* classes,
                             std::uint8_t* nibbles, Intervals& intervals) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kSpan != 1) {
    for (std::size_t at = 0; at < 2 * kUsed; at += kWidth) {
      const TableVectors table = load_tables<kSpan>(tables.by_class.data(), classes + at / kSpan);
      const Vector found =
          search(table.second, hn::BitCast(kBytes, hn::Load(kHalves, &states.low[at / 2])));
      hn::StoreU(found, kBytes, nibbles + at);
      look_up(table, found, intervals, at);
    }
    return;
  }
#endif
  if (owners.empty()) owners = list_owners(tables.by_class);
  const auto* slots = reinterpret_cast<const std::uint8_t*>(&states.low);
  look_up_owners<kSpan, kUsed>(owners.data(), classes, slots, nibbles, intervals);
}

/// Takes a round's nibbles out of the states.
template <std::size_t kUsed>
HWY_INLINE void advance(const Intervals& intervals, const Holes& holes, States& states) {
  for (std::size_t way = 0; way < kUsed; way += hn::Lanes(kHalves)) {
    const Rectangle rectangle = rectangle_at(intervals, holes, way);
    const Halves ranks = hn::Sub(hn::Load(kHalves, &states.low[way]), rectangle.corner);
    const Halves rank = hn::Add(hn::Mul(second_of(ranks), rectangle.width), first_of(ranks));

    // The product takes 32 bits.
    const Halves quotient = hn::Load(kHalves, &states.high[way]);
    const Halves partial = hn::Mul(quotient, rectangle.area);
    const Halves low = hn::Add(partial, rank);
    const Halves high = hn::MulHigh(quotient, rectangle.area);
    hn::Store(low, kHalves, &states.low[way]);
#if HWY_TARGET == HWY_AVX3
    const Halves carried{
        _mm512_mask_add_epi16(high.raw, hn::Lt(low, rank).raw, high.raw, _mm512_set1_epi16(1))};
#else
    // A sum that differs from the saturated one has carried, and the mask of that is -1.
    const auto carries = hn::Ne(low, hn::SaturatedAdd(partial, rank));
    const Halves carried = hn::Sub(high, hn::VecFromMask(kHalves, carries));
#endif
    hn::Store(carried, kHalves, &states.high[way]);
  }
}

/// Without mask registers, a blend is slower than two plain operations.
constexpr bool kHasMasks = HWY_TARGET == HWY_AVX3;

/// Shifts a word into each state whose high half is empty, and returns the next word.
template <std::size_t kUsed>
HWY_INLINE const std::uint8_t* renormalise(const std::uint8_t* words, States& states) {
  for (std::size_t way = 0; way < kUsed; way += hn::Lanes(kHalves)) {
    const Halves low = hn::Load(kHalves, &states.low[way]);
    const Halves high = hn::Load(kHalves, &states.high[way]);
    const auto empty = hn::Eq(high, hn::Zero(kHalves));
#if HWY_TARGET == HWY_SCALAR
    const Halves dealt = hn::Set(kHalves, static_cast<std::uint16_t>(words[0] | words[1] << 8));
    words += 2 * hn::CountTrue(kHalves, empty);
#elif HWY_TARGET == HWY_AVX3
    const Halves dealt = deal_words(empty.raw, words);
#else
    const auto sets = sets_of(empty);
    const auto& shuffles = kWordShuffles<false>;
    const std::uint8_t* second = words + 2 * hwy::PopCount(sets[0]);
    const Vector shuffle = load_blocks(shuffles[sets[0]].data(), shuffles[sets[1]].data());
    const Halves dealt =
        hn::BitCast(kHalves, hn::TableLookupBytes(load_blocks(words, second), shuffle));
    words = second + 2 * hwy::PopCount(sets[1]);
#endif
    hn::Store(hn::IfThenElse(empty, dealt, low), kHalves, &states.low[way]);
    hn::Store(
        kHasMasks ? hn::IfThenElse(empty, low, high) : hn::Or(high, hn::IfThenElseZero(empty, low)),
        kHalves, &states.high[way]);
  }
  return words;
}

template <std::size_t kSpan, std::size_t kUsed>
void decode_rounds(Tables tables, Decoder::Progress& progress, const std::uint8_t* classes,
                   wm::Buffer nibbles, Ahead ahead) {
  const Holes holes = holes_of(tables);
  const std::uint8_t* words = progress.words;
  const std::uint8_t* const end = progress.end;
  States states = progress.states;  // A copy can stay in registers.
  Intervals intervals;
  for (std::size_t at = 0; at < nibbles.size() && words <= end; at += 2 * kUsed) {
    prefetch(ahead, at / kRound);
    find_nibbles<kSpan, kUsed>(tables, progress.owners, states, classes + at / kSpan, &nibbles[at],
                               intervals);
    advance<kUsed>(intervals, holes, states);
    words = renormalise<kUsed>(words, states);
  }
  progress.states = states;
  progress.words = words;
}

template <std::size_t kUsed>
auto rounds_for(std::size_t span) {
  return span == 1    ? decode_rounds<1, kUsed>
         : span == 16 ? decode_rounds<16, kUsed>
                      : decode_rounds<32, kUsed>;
}

void decode(Form form, const Tables& tables, Decoder::Progress& progress,
            const std::uint8_t* classes, wm::Buffer nibbles, const Ahead& ahead) {
  const auto rounds = form == Form::kWide ? rounds_for<kWays> : rounds_for<kWays / 2>;
  rounds(tables.class_span)(tables, progress, classes, nibbles, ahead);
}

}  // namespace nibble_rans::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nibble_rans {

HWY_EXPORT(decode);

Decoder::Decoder(const Tables& tables, wm::Bytes coded, std::size_t count, Form form)
    : tables_(tables), form_(form), left_(count) {
  const std::size_t ways = form == Form::kWide ? kWays : kWays / 2;
  const std::size_t size = ways * sizeof(States) / kWays;
  if (coded.size() < size) wm::damaged("the coded nibbles are too short to hold their states");
  const wm::Bytes stored = coded.last(size);
  wm::Cursor in(stored);
  for (std::size_t way = 0; way < ways; ++way) {
    progress_.states.low[way] = in.u16();
    progress_.states.high[way] = in.u16();
  }
  progress_.words = coded.data();
  progress_.end = stored.data();
}

void Decoder::decode(const std::uint8_t* classes, wm::Buffer nibbles, const Ahead& ahead) {
  assert(tables_.is_valid() && nibbles.size() % kRound == 0 && nibbles.size() <= left_);
  const std::size_t carried = std::min(form_ == Form::kWide ? kCarriedRounds * kRound : 0, left_);
  const wm::Buffer coded = nibbles.first(std::min(nibbles.size(), left_ - carried));
  HWY_DYNAMIC_DISPATCH(decode)(form_, tables_, progress_, classes, coded, ahead);
  // It stops after the round that overran.
  if (progress_.words > progress_.end) wm::damaged("the coded nibbles end too soon");
  for (std::size_t at = coded.size(); at < nibbles.size(); at += kRound) {
    const std::size_t shift = 8 * ((left_ - at) / kRound - 1);
    for (std::size_t way = 0; way < kWays; ++way) {
      std::uint16_t& low = progress_.states.low[way];
      nibbles[at + 2 * way] = low >> shift & 15;
      nibbles[at + 2 * way + 1] = low >> shift >> 4 & 15;
      low &= static_cast<std::uint16_t>(~(0xFF << shift));
    }
  }
  left_ -= nibbles.size();
}

void Decoder::finish() const {
  const States rest;
  if (progress_.states.low != rest.low || progress_.states.high != rest.high ||
      progress_.words != progress_.end) {
    wm::damaged("the coded nibbles do not end with the chunk");
  }
}

}  // namespace nibble_rans
#endif
