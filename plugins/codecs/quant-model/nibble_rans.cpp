#include "codecs/quant-model/nibble_rans.hpp"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/quant-model/nibble_rans.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#ifndef WEIGHTMILL_NIBBLE_RANS_SHARED
#define WEIGHTMILL_NIBBLE_RANS_SHARED
namespace quant {
namespace {

constexpr std::uint32_t kLowestState = 1 << 16;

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

/// For each lane, kSlots if its second nibble is a hole and otherwise zero. A hole has all the
/// slots, so that it leaves its byte of the state as it is.
std::array<std::uint16_t, kLanes> hole_frequencies(const Tables& tables) {
  std::array<std::uint16_t, kLanes> holes{};
  const std::size_t span = tables.hole_span / 2;
  for (std::size_t end = span; span != 0 && end <= kLanes; end += span) holes[end - 1] = kSlots;
  return holes;
}

/// By class and slot: the nibble that owns it, then its frequency and its start, a byte each.
std::vector<std::uint32_t> list_owners(std::span<const Table> tables) {
  std::vector<std::uint32_t> owners;
  owners.reserve(tables.size() * kSlots);
  for (const Table& table : tables) {
    for (std::uint32_t nibble = 0; nibble < 16; ++nibble) {
      const std::uint32_t frequency = table.frequency[nibble];
      owners.insert(owners.end(), frequency, nibble | frequency << 8 | table.start[nibble] << 16);
    }
  }
  return owners;
}

}  // namespace
}  // namespace quant
#endif

HWY_BEFORE_NAMESPACE();
namespace quant::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<std::uint16_t, 16> kHalves;

#if HWY_TARGET != HWY_SCALAR
constexpr hn::CappedTag<std::uint8_t, 32> kBytes;
constexpr hn::RebindToSigned<decltype(kBytes)> kSignedBytes;
constexpr hn::Full128<std::uint8_t> kBlock;
constexpr std::size_t kWidth = hn::MaxLanes(kBytes);
using Vector = hn::Vec<decltype(kBytes)>;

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

/// One column of the tables for the vector of nibbles that begins at `at`.
template <std::size_t kSpan>
HWY_INLINE Vector load_column(const Table* tables, std::array<std::uint8_t, 16> Table::*column,
                              const std::uint8_t* classes, std::size_t at) {
  const std::uint8_t* first = (tables[classes[at / kSpan]].*column).data();
  if constexpr (kSpan >= kWidth) return hn::LoadDup128(kBytes, first);
  return load_blocks(first, (tables[classes[at / kSpan + 1]].*column).data());
}

#endif

/// For each nibble of a round, its frequency and first slot. A lane reads its two as one number.
struct Intervals {
  alignas(32) std::array<std::uint16_t, kLanes> frequencies;
  alignas(32) std::array<std::uint16_t, kLanes> starts;

  std::uint8_t* frequency(std::size_t at) {
    return reinterpret_cast<std::uint8_t*>(&frequencies) + at;
  }
  std::uint8_t* start(std::size_t at) { return reinterpret_cast<std::uint8_t*>(&starts) + at; }
};

#if HWY_TARGET != HWY_SCALAR
/// Finds the nibbles of a round by a binary search for the last start at or below each slot.
template <std::size_t kSpan>
HWY_INLINE void search(const Table* tables, const std::uint8_t* classes, const std::uint8_t* slots,
                       std::uint8_t* nibbles, Intervals& intervals) {
  // Only signed bytes compare fast.
  const auto to_signed = [](Vector bytes) HWY_ATTR {
    return hn::BitCast(kSignedBytes, hn::Xor(bytes, hn::Set(kBytes, 0x80)));
  };
  for (std::size_t at = 0; at < kRound; at += kWidth) {
    const Vector starts = load_column<kSpan>(tables, &Table::start, classes, at);
    const Vector frequencies = load_column<kSpan>(tables, &Table::frequency, classes, at);
    const auto slot = to_signed(hn::Load(kBytes, slots + at));
    auto found = hn::Zero(kSignedBytes);
    for (std::int8_t bit = 8; bit != 0; bit /= 2) {
      const auto probe = hn::Or(found, hn::Set(kSignedBytes, bit));
      const auto past = hn::Gt(hn::TableLookupBytes(to_signed(starts), probe), slot);
      found = bit == 1 ? hn::Add(probe, hn::VecFromMask(kSignedBytes, past))
                       : hn::IfThenElse(past, found, probe);
    }
    const Vector nibble = hn::BitCast(kBytes, found);
    hn::StoreU(nibble, kBytes, nibbles + at);
    hn::Store(hn::TableLookupBytes(frequencies, nibble), kBytes, intervals.frequency(at));
    hn::Store(hn::TableLookupBytes(starts, nibble), kBytes, intervals.start(at));
  }
}

template <std::size_t kSpan>
void look_up_vectors(const Table* tables, const std::uint8_t* classes, const std::uint8_t* nibbles,
                     Intervals& intervals) {
  for (std::size_t at = 0; at < kRound; at += kWidth) {
    const Vector nibble = hn::LoadU(kBytes, nibbles + at);
    const Vector starts = load_column<kSpan>(tables, &Table::start, classes, at);
    const Vector frequencies = load_column<kSpan>(tables, &Table::frequency, classes, at);
    hn::Store(hn::TableLookupBytes(frequencies, nibble), kBytes, intervals.frequency(at));
    hn::Store(hn::TableLookupBytes(starts, nibble), kBytes, intervals.start(at));
  }
}
#endif

/// The same one at a time, from a list of each slot's owner.
template <std::size_t kSpan>
HWY_INLINE void search_singly(const std::uint32_t* owners, const std::uint8_t* classes,
                              const std::uint8_t* slots, std::uint8_t* HWY_RESTRICT nibbles,
                              Intervals& intervals) {
  std::array<std::uint16_t, kRound> keys;
  std::array<std::uint32_t, kRound> found;
  for (std::size_t at = 0; at < kRound; ++at)
    keys[at] = static_cast<std::uint16_t>(classes[at / kSpan] << 8 | slots[at]);
  HWY_FENCE;
  HWY_UNROLL(16)
  for (std::size_t at = 0; at < kRound; ++at) found[at] = owners[keys[at]];
  HWY_FENCE;
  for (std::size_t at = 0; at < kRound; ++at) {
    nibbles[at] = static_cast<std::uint8_t>(found[at]);
    *intervals.frequency(at) = static_cast<std::uint8_t>(found[at] >> 8);
    *intervals.start(at) = static_cast<std::uint8_t>(found[at] >> 16);
  }
}

/// Takes a round's nibbles out of the states.
HWY_INLINE void advance(const Intervals& intervals, const std::uint16_t* holes,
                        NibbleDecoder::Lanes& lanes) {
  const auto low_byte = hn::Set(kHalves, 0xFF);
  for (std::size_t lane = 0; lane < kLanes; lane += hn::Lanes(kHalves)) {
    const auto hole = hn::LoadU(kHalves, holes + lane % 16);
    const auto both = hn::Load(kHalves, &intervals.frequencies[lane]);
    const auto first = hn::And(both, low_byte);
    const auto product = hn::Mul(first, hn::Max(hn::ShiftRight<8>(both), hole));
    // Negating a hole's frequency gives the mask of its byte.
    const auto starts =
        hn::AndNot(hn::Sub(hn::Zero(kHalves), hole), hn::Load(kHalves, &intervals.starts[lane]));
    const auto ranks = hn::Sub(hn::Load(kHalves, &lanes.low[lane]), starts);
    const auto rank = hn::Add(hn::Mul(hn::ShiftRight<8>(ranks), first), hn::And(ranks, low_byte));

    const auto quotient = hn::Load(kHalves, &lanes.high[lane]);
    const auto partial = hn::Mul(quotient, product);
    const auto low = hn::Add(partial, rank);
    const auto carry = hn::VecFromMask(kHalves, hn::Ne(low, hn::SaturatedAdd(partial, rank)));
    hn::Store(low, kHalves, &lanes.low[lane]);
    hn::Store(hn::Sub(hn::MulHigh(quotient, product), carry), kHalves, &lanes.high[lane]);
  }
}

/// Shifts a word into each state whose high half is empty, and returns the next word.
HWY_INLINE const std::uint8_t* refill(const std::uint8_t* words, NibbleDecoder::Lanes& lanes) {
  for (std::size_t lane = 0; lane < kLanes; lane += hn::Lanes(kHalves)) {
    const auto low = hn::Load(kHalves, &lanes.low[lane]);
    const auto high = hn::Load(kHalves, &lanes.high[lane]);
    const auto empty = hn::Eq(high, hn::Zero(kHalves));
#if HWY_TARGET == HWY_SCALAR
    const auto dealt = hn::Set(kHalves, static_cast<std::uint16_t>(words[0] | words[1] << 8));
    words += 2 * hn::CountTrue(kHalves, empty);
#else
    const auto sets = sets_of(empty);
    const std::uint8_t* second = words + 2 * hwy::PopCount(sets[0]);
    const auto dealt = hn::BitCast(
        kHalves, hn::TableLookupBytes(load_blocks(words, second),
                                      load_blocks(kWordShuffles<false>[sets[0]].data(),
                                                  kWordShuffles<false>[sets[1]].data())));
    words = second + 2 * hwy::PopCount(sets[1]);
#endif
    hn::Store(hn::IfThenElse(empty, dealt, low), kHalves, &lanes.low[lane]);
    hn::Store(hn::Or(high, hn::IfThenElseZero(empty, low)), kHalves, &lanes.high[lane]);
  }
  return words;
}

template <std::size_t kSpan>
void decode_rounds(const Tables& tables, NibbleDecoder::Lanes& lanes, const std::uint8_t* classes,
                   wm::Buffer nibbles) {
  constexpr bool kSingly = kSpan == 1 || HWY_TARGET == HWY_SCALAR;
  if (kSingly && lanes.owners.empty()) lanes.owners = list_owners(tables.by_class);
  [[maybe_unused]] const Table* by_class = tables.by_class.data();
  const auto holes = hole_frequencies(tables);
  const auto* slots = reinterpret_cast<const std::uint8_t*>(&lanes.low);
  const std::uint8_t* words = lanes.words;
  Intervals intervals;
  for (std::size_t at = 0; at < nibbles.size() && words <= lanes.end; at += kRound) {
    if constexpr (kSingly) {
      search_singly<kSpan>(lanes.owners.data(), classes + at / kSpan, slots, &nibbles[at],
                           intervals);
    } else {
#if HWY_TARGET != HWY_SCALAR
      search<kSpan>(by_class, classes + at / kSpan, slots, &nibbles[at], intervals);
#endif
    }
    advance(intervals, holes.data(), lanes);
    words = refill(words, lanes);
  }
  lanes.words = words;
}

void decode(const Tables& tables, NibbleDecoder::Lanes& lanes, const std::uint8_t* classes,
            wm::Buffer nibbles) {
  if (tables.class_span == 1) decode_rounds<1>(tables, lanes, classes, nibbles);
  if (tables.class_span == 16) decode_rounds<16>(tables, lanes, classes, nibbles);
  if (tables.class_span == 32) decode_rounds<32>(tables, lanes, classes, nibbles);
}

void look_up(const Tables& tables, const std::uint8_t* classes, const std::uint8_t* nibbles,
             Intervals& intervals) {
  const Table* by_class = tables.by_class.data();
#if HWY_TARGET != HWY_SCALAR
  if (tables.class_span == 16) return look_up_vectors<16>(by_class, classes, nibbles, intervals);
  if (tables.class_span == 32) return look_up_vectors<32>(by_class, classes, nibbles, intervals);
#endif
  const int shift = std::countr_zero(tables.class_span);
  for (std::size_t at = 0; at < kRound; ++at) {
    const Table& table = by_class[classes[at >> shift]];
    const std::uint8_t nibble = nibbles[at];
    *intervals.frequency(at) = table.frequency[nibble];
    *intervals.start(at) = table.start[nibble];
  }
}

std::uint8_t* encode(const Tables& tables, std::uint32_t* states, wm::Bytes nibbles,
                     const std::uint8_t* classes, std::uint8_t* words) {
  constexpr hn::CappedTag<std::uint32_t, 8> kStates;
  constexpr hn::RebindToSigned<decltype(kStates)> kSigned;
  constexpr hn::RebindToFloat<decltype(kStates)> kFloats;
  constexpr hn::Rebind<std::uint16_t, decltype(kStates)> kPairs;
  const auto to_float = [&](auto v)
                            HWY_ATTR { return hn::ConvertTo(kFloats, hn::BitCast(kSigned, v)); };
  const auto truncate = [&](auto v)
                            HWY_ATTR { return hn::BitCast(kStates, hn::ConvertTo(kSigned, v)); };
  const auto less = [&](auto a, auto b) HWY_ATTR {
    return hn::RebindMask(kStates, hn::Lt(hn::BitCast(kSigned, a), hn::BitCast(kSigned, b)));
  };
  const auto load_pairs = [&](const std::uint16_t* pairs)
                              HWY_ATTR { return hn::PromoteTo(kStates, hn::LoadU(kPairs, pairs)); };
  const auto holes = hole_frequencies(tables);
  const int class_shift = std::countr_zero(tables.class_span);
  Intervals intervals{};
  std::array<std::uint32_t, kLanes> firsts{}, products{}, bases{};
  for (std::size_t at = nibbles.size(); at != 0;) {
    at -= kRound;
    look_up(tables, classes + (at >> class_shift), nibbles.data() + at, intervals);
    for (std::size_t lane = kLanes; lane != 0;) {
      lane -= hn::Lanes(kStates);
      const auto hole = load_pairs(&holes[lane]);
      const auto both = load_pairs(&intervals.frequencies[lane]);
      const auto first = hn::And(both, hn::Set(kStates, 0xFF));
      const auto product = hn::Mul(first, hn::Max(hn::ShiftRight<8>(both), hole));
      hn::StoreU(first, kStates, &firsts[lane]);
      hn::StoreU(product, kStates, &products[lane]);
      hn::StoreU(hn::AndNot(hn::Sub(hn::Zero(kStates), hole), load_pairs(&intervals.starts[lane])),
                 kStates, &bases[lane]);

      const auto state = hn::LoadU(kStates, states + lane);
      const auto fits = less(hn::ShiftRight<16>(state), product);
#if HWY_TARGET == HWY_SCALAR
      std::memcpy(words - 2, states + lane, 2);
      words -= hn::AllTrue(kStates, fits) ? 0 : 2;
#else
      std::array<std::uint8_t, 8> sets{};
      hn::StoreMaskBits(kStates, hn::Not(fits), sets.data());
      const auto shuffle = hn::Load(kBlock, kWordShuffles<true>[sets[0]].data());
      hn::StoreU(hn::TableLookupBytes(hn::TruncateTo(kPairs, state), shuffle), kBlock, words - 16);
      words -= 2 * hwy::PopCount(sets[0]);
#endif
      hn::StoreU(hn::IfThenElse(fits, state, hn::ShiftRight<16>(state)), kStates, states + lane);
    }
    // Both quotients are below 2^16, so floats err by far less than the margins given them here.
    // The first is then right or one too small, the second is right, and no CPU gives other bytes.
    for (std::size_t lane = 0; lane < kLanes; lane += hn::Lanes(kStates)) {
      const auto state = hn::LoadU(kStates, states + lane);
      const auto product = hn::LoadU(kStates, &products[lane]);
      const auto whole = hn::MulAdd(to_float(hn::ShiftRight<8>(state)), hn::Set(kFloats, 256),
                                    to_float(hn::And(state, hn::Set(kStates, 0xFF))));
      const auto rough =
          truncate(hn::Sub(hn::Div(whole, to_float(product)), hn::Set(kFloats, 0.5F)));
      const auto rest = hn::Sub(state, hn::Mul(rough, product));
      const auto fix =
          hn::IfThenZeroElse(less(rest, product), hn::Sub(hn::Set(kStates, kLowestState), product));
      hn::StoreU(hn::Add(hn::Add(hn::ShiftLeft<16>(rough), rest), fix), kStates, states + lane);
    }
    for (std::size_t lane = 0; lane < kLanes; lane += hn::Lanes(kStates)) {
      const auto state = hn::LoadU(kStates, states + lane);
      const auto first = hn::LoadU(kStates, &firsts[lane]);
      const auto rank =
          hn::Add(to_float(hn::And(state, hn::Set(kStates, 0xFFFF))), hn::Set(kFloats, 0.5F));
      const auto second_rank = truncate(hn::Div(rank, to_float(first)));
      const auto spread = hn::Mul(second_rank, hn::Sub(hn::Set(kStates, kSlots), first));
      hn::StoreU(hn::Add(hn::Add(state, hn::LoadU(kStates, &bases[lane])), spread), kStates,
                 states + lane);
    }
  }
  return words;
}

}  // namespace quant::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quant {

HWY_EXPORT(encode);
HWY_EXPORT(decode);

NibbleEncoder::NibbleEncoder(const Tables& tables, wm::Buffer room)
    : tables_(tables), room_(room), words_(room.last(sizeof states_).data()) {
  states_.fill(kLowestState);
}

bool NibbleEncoder::prepend(wm::Bytes nibbles, const std::uint8_t* classes) {
  // A nibble adds a byte at most, and a vector store reaches 16 bytes below the words.
  if (words_ - room_.data() < std::ssize(nibbles) + 16) return false;
  words_ = HWY_DYNAMIC_DISPATCH(encode)(tables_, states_.data(), nibbles, classes, words_);
  return true;
}

wm::Bytes NibbleEncoder::finish() {
  std::memcpy(room_.last(sizeof states_).data(), states_.data(), sizeof states_);
  return room_.subspan(words_ - room_.data());
}

NibbleDecoder::NibbleDecoder(const Tables& tables, wm::Bytes coded) : tables_(tables) {
  if (coded.size() < 4 * kLanes)
    wm::damaged("the coded nibbles are too short to hold their states");
  const wm::Bytes stored = coded.last(4 * kLanes);
  wm::Cursor states(stored);
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    lanes_.low[lane] = states.u16();
    lanes_.high[lane] = states.u16();
  }
  lanes_.words = coded.data();
  lanes_.end = stored.data();
}

void NibbleDecoder::decode(const std::uint8_t* classes, wm::Buffer nibbles) {
  HWY_DYNAMIC_DISPATCH(decode)(tables_, lanes_, classes, nibbles);
  if (lanes_.words > lanes_.end) wm::damaged("the coded nibbles end too soon");
}

void NibbleDecoder::finish() const {
  const bool at_start =
      std::ranges::count(lanes_.low, 0) == kLanes && std::ranges::count(lanes_.high, 1) == kLanes;
  if (!at_start || lanes_.words != lanes_.end)
    wm::damaged("the coded nibbles do not end with the chunk");
}

}  // namespace quant
#endif
