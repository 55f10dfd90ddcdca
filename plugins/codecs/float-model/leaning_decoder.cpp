// The decoding loop of leaning.hpp. A vector of bytes holds the numbers of four vectors of states.
#include <cassert>
#include <cstring>
#include <utility>

#include "codecs/float-model/leaning.hpp"

#define HWY_WANT_AVX3_DL
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(WEIGHTMILL_SIMD_TARGETS | HWY_AVX3 | HWY_AVX3_DL))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/float-model/leaning_decoder.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "codecs/float-model/shorts-inl.hpp"
#include "support/entropy/rans-inl.hpp"

// Unrolling lets the processor work on several vectors at once.
#undef WEIGHTMILL_UNROLL
#if HWY_MAX_BYTES == 16 || HWY_IS_ASAN || HWY_IS_TSAN
#define WEIGHTMILL_UNROLL _Pragma("GCC unroll 1")
#else
#define WEIGHTMILL_UNROLL _Pragma("GCC unroll 16")
#endif

HWY_BEFORE_NAMESPACE();
namespace floats::HWY_NAMESPACE {

constexpr std::uint32_t kSlotMask = (1 << kSlotBits) - 1;

#if HWY_TARGET == HWY_SCALAR

void decode_leaning(LeaningStream& stream, const std::uint8_t* contexts, wm::Buffer residuals,
                    entropy::Errand) {
  const LeaningTables& tables = stream.tables;
  for (std::size_t turn = 0; turn < residuals.size(); ++turn) {
    const std::size_t at = number_at_turn(turn);
    std::uint32_t& state = stream.states[turn & (stream.ways - 1)];
    const auto [index, rank] = tables.owner_of(tables.table_of(contexts[at]), state & kSlotMask);
    const unsigned both = tables.frequencies[index];
    const unsigned flipped =
        flipped_slots(both, tables.odds[odds_index(index & kSymbolBits, contexts[at] & kLeanBits)]);
    residuals[at] = (index & kSymbolBits) | (rank < flipped ? kSign : 0);
    state = rank < flipped ? (state >> kSlotBits) * flipped + rank
                           : (state >> kSlotBits) * (both - flipped) + rank - flipped;
    if (state >= entropy::kLowestState) continue;
    state = state << entropy::kWordBits | stream.words[1] << 8 | stream.words[0];
    stream.words += entropy::kWordBytes;
  }
  for (std::uint8_t& residual : residuals) {
    if ((residual & kMagnitude) == 0) residual |= *stream.literals++;
  }
}

#else

namespace rans = entropy::HWY_NAMESPACE;
using rans::kStates;
using States = std::array<rans::Vector, 4>;
constexpr hn::Repartition<std::uint16_t, ByteTag> kPairs;

/// What the slots of some numbers say, before their signs are known.
struct Found {
  Vector symbol;
  Vector frequency;
  Vector rank;
};

#if HWY_TARGET == HWY_AVX3_DL

class Finder {
 public:
  explicit Finder(const LeaningStream& stream) : tables_(stream.tables) {}

  template <bool kGroups>
  [[nodiscard]] HWY_INLINE Found find(const States& states, Vector context) const {
    // A shuffle sees one group, by the quarter above a bucket or symbol.
    const Vector quarter = slide<kSymbolWidth - kTableShift>(context);
    const auto is_upper = hn::TestBit(context, all(kSign));
    const auto is_odd = hn::TestBit(quarter, all(kSign));
    const auto look_up = [&](const LeaningTables::Bytes& table, Vector index) HWY_ATTR {
      const auto group = [&](std::size_t number) HWY_ATTR {
        const std::uint8_t* own = &table[2 * kLanes * number];
        return Vector{_mm512_permutex2var_epi8(load(own).raw, index.raw, load(own + kLanes).raw)};
      };
      if constexpr (!kGroups) return group(0);
      return hn::IfThenElse(is_upper, hn::IfThenElse(is_odd, group(3), group(2)),
                            hn::IfThenElse(is_odd, group(1), group(0)));
    };
    const Vector slot = collect(states, 0);
    const Vector bucket = blend(kSymbolBits, slot, quarter);
    const Vector place = keep(collect(states, kSymbolWidth), kSymbolBits);
    const auto is_own = hn::Lt(place, look_up(tables_.own_places, bucket));
    const Vector symbol =
        hn::IfThenElse(is_own, keep(slot, kSymbolBits), look_up(tables_.aliases, bucket));
    return {symbol, look_up(tables_.frequencies, blend(kSymbolBits, symbol, quarter)),
            hn::IfThenElse(is_own, place, hn::Add(place, look_up(tables_.alias_ranks, bucket)))};
  }

 private:
  /// Eight bits of each state, from `first` on.
  static HWY_INLINE Vector collect(const States& states, std::int64_t first) {
    const __m512i bits = _mm512_set1_epi64(0x2020202000000000 + first * 0x0101010101010101);
    const auto part = [&](int byte) HWY_ATTR {
      return _mm512_mask_multishift_epi64_epi8(
          _mm512_maskz_multishift_epi64_epi8(kFirstBytes << byte, bits, states[byte].raw),
          kFirstBytes << (byte + 1), bits, states[byte + 1].raw);
    };
    return hn::Or(Vector{part(0)}, Vector{part(2)});
  }

  static constexpr __mmask64 kFirstBytes = 0x1111111111111111;

  const LeaningTables& tables_;
};

#else

/// Without shuffles that see a whole table, each slot is looked up in memory.
class Finder {
 public:
  explicit Finder(LeaningStream& stream) : by_slot_(stream.by_slot.data()) {
    if (std::exchange(stream.has_slots, true)) return;
    for (std::size_t at = 0; at < stream.by_slot.size(); ++at) {
      const auto [index, rank] = stream.tables.owner_of(at >> kSlotBits, at & kSlotMask);
      stream.by_slot[at] = static_cast<std::uint32_t>(index & kSymbolBits) |
                           stream.tables.frequencies[index] << 8 | rank << 16;
    }
  }

  template <bool kGroups>
  [[nodiscard]] HWY_INLINE Found find(const States& states, Vector context) const {
    const rans::Vector tables = hn::BitCast(kStates, context);
    constexpr std::uint32_t kLastTable = (kGroups ? kMostGroups : 1) * kTablesInGroup - 1;
    const States shifted{hn::ShiftLeft<kSlotBits - kTableShift>(tables),
                         hn::ShiftRight<8 + kTableShift - kSlotBits>(tables),
                         hn::ShiftRight<16 + kTableShift - kSlotBits>(tables),
                         hn::ShiftRight<24 + kTableShift - kSlotBits>(tables)};
    HWY_ALIGN std::array<std::uint32_t, kLanes> keys;
#pragma GCC unroll 4
    for (std::size_t v = 0; v < states.size(); ++v) {
      hn::Store(hn::OrAnd(hn::And(states[v], hn::Set(kStates, kSlotMask)), shifted[v],
                          hn::Set(kStates, kLastTable << kSlotBits)),
                kStates, &keys[v * rans::kLanes]);
    }
    const auto entries = [&](std::size_t v) HWY_ATTR {
      return hn::BitCast(kBytes, rans::look_up(by_slot_, &keys[v * rans::kLanes]));
    };
    // Four entries, a to d, trade bytes so that each result has one field of all four.
    const Vector a = entries(0), b = entries(1), c = entries(2), d = entries(3);
    const Vector even_ab = hn::OddEven(slide<8>(b), a), even_cd = hn::OddEven(slide<8>(d), c);
    return {join(up(even_cd), even_ab),
            join(up(hn::OddEven(d, slide<-8>(c))), hn::OddEven(b, slide<-8>(a))),
            join(even_cd, hn::BitCast(kBytes, hn::ShiftRight<16>(hn::BitCast(kStates, even_ab))))};
  }

 private:
  static HWY_INLINE Vector up(Vector bytes) {
    return hn::BitCast(kBytes, hn::ShiftLeft<16>(hn::BitCast(kStates, bytes)));
  }
  static HWY_INLINE Vector join(Vector upper, Vector lower) {
    return hn::BitCast(kBytes, hn::OddEven(hn::BitCast(kPairs, upper), hn::BitCast(kPairs, lower)));
  }

  const std::uint32_t* by_slot_;
};

#endif

/// As `odds_index` and `flipped_slots`.
HWY_INLINE Vector flipped_slots_of(const Found& found, Vector context, Vector all_odds) {
  const Vector steps = hn::Add(hn::AverageRound(found.symbol, all(0)), keep(context, kLeanBits));
  const Vector index = hn::Min(hn::SaturatedSub(steps, all(kOddsStart)), all(kOddsCount - 1));
  const auto odds = hn::BitCast(kPairs, hn::TableLookupBytes(all_odds, index));
  const auto frequency = hn::BitCast(kPairs, found.frequency);
  const auto low = hn::Set(kPairs, 0xFF);
  const auto even = hn::Mul(hn::And(frequency, low), hn::And(odds, low));
  const auto odd = hn::MulHigh(hn::AndNot(low, frequency), hn::AndNot(low, odds));
  const Vector twice = hn::BitCast(kBytes, hn::Or(hn::ShiftRight<8>(even), hn::AndNot(low, odd)));
  return hn::AverageRound(twice, all(0));
}

/// One byte of each lane.
HWY_INLINE rans::Vector byte_of(Vector bytes, std::size_t byte) {
  const hn::Repartition<std::int32_t, ByteTag> tag;
  const auto sources = hn::Add(hn::ShiftLeft<2>(hn::And(hn::Iota(tag, 0), hn::Set(tag, 3))),
                               hn::Set(tag, static_cast<std::int32_t>(0x80808000 + byte)));
  return hn::BitCast(kStates, hn::TableLookupBytesOr0(bytes, hn::BitCast(kBytes, sources)));
}

/// Each stage is done for all vectors of a step before the next, since each waits for the last.
template <bool kMeans, bool kGroups>
void decode_steps(LeaningStream& stream, const std::uint8_t* contexts, wm::Buffer residuals,
                  entropy::Errand errand) {
  constexpr std::size_t kStep = kFewestLeaningWays;
  constexpr std::size_t kVectors = kStep / kLanes;
  const auto way_of = [](std::size_t vector, std::size_t byte) {
    return vector * kLanes / kRun * kRun + byte * (kRun / 4) + vector * kLanes % kRun / 4;
  };
  const Finder finder(stream);
  const Vector odds = hn::LoadDup128(kBytes, stream.tables.odds.data());
  const std::size_t last_way = stream.ways - 1;
  const std::uint8_t* words = stream.words;
  const std::uint8_t* literals = stream.literals;
  for (std::size_t at = 0; at < residuals.size(); at += kStep) {
    __builtin_prefetch(words + entropy::kWordsAhead);
    errand.run();
    std::uint32_t* stored = &stream.states[at & last_way];
    const auto state_of = [&](std::size_t v, std::size_t byte)
                              HWY_ATTR { return hn::Load(kStates, stored + way_of(v, byte)); };
    std::array<Found, kVectors> found;
    WEIGHTMILL_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) {
      found[v] =
          finder.find<kGroups>({state_of(v, 0), state_of(v, 1), state_of(v, 2), state_of(v, 3)},
                               load(contexts + at + v * kLanes));
    }
    WEIGHTMILL_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) {
      auto& [symbol, frequency, rank] = found[v];
      const Vector flipped =
          kMeans ? flipped_slots_of(found[v], load(contexts + at + v * kLanes), odds)
                 : slide<-1>(frequency);
      const auto is_flipped = hn::Lt(rank, flipped);
      frequency =
          kMeans ? hn::IfThenElse(is_flipped, flipped, hn::Sub(frequency, flipped)) : flipped;
      rank = hn::IfThenElse(is_flipped, rank, hn::Sub(rank, flipped));
      const auto escapes = hn::Eq(symbol, all(0));
      const Vector magnitude = hn::IfThenElse(escapes, take_rare(escapes, literals), symbol);
      store(hn::IfThenElse(is_flipped, hn::Or(magnitude, all(kSign)), magnitude),
            &residuals[at + v * kLanes]);
    }
    WEIGHTMILL_UNROLL
    for (std::size_t way = 0; way < kStep; way += rans::kLanes) {
      const Found& own = found[number_at_turn(way) / kLanes];
      const std::size_t byte = number_at_turn(way) % 4;
      const rans::Vector quotient = hn::ShiftRight<kSlotBits>(hn::Load(kStates, stored + way));
      const rans::Vector state =
          hn::Add(hn::Mul(quotient, byte_of(own.frequency, byte)), byte_of(own.rank, byte));
      hn::Store(rans::refill(state, words), kStates, stored + way);
    }
  }
  stream.words = words;
  stream.literals = literals;
}

void decode_leaning(LeaningStream& stream, const std::uint8_t* contexts, wm::Buffer residuals,
                    entropy::Errand errand) {
  auto* steps = stream.tables.has_means ? decode_steps<true, false> : decode_steps<false, false>;
  if (stream.tables.groups != 1) steps = decode_steps<true, true>;
  steps(stream, contexts, residuals, errand);
}

#endif

}  // namespace floats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace floats {

HWY_EXPORT(decode_leaning);

void decode_leaning(LeaningStream& stream, const std::uint8_t* contexts, wm::Buffer residuals,
                    entropy::Errand errand) {
  assert(residuals.size() % kGroup == 0);
  HWY_DYNAMIC_DISPATCH(decode_leaning)(stream, contexts, residuals, errand);
}

}  // namespace floats
#endif
