#include "support/entropy/rans.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "support/entropy/rans.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

// Unrolling keeps the states in registers. Under a sanitizer it would only take minutes to compile.
#undef WEIGHTMILL_UNROLL
#if HWY_IS_ASAN || defined(__SANITIZE_ADDRESS__) || HWY_TARGET == HWY_SSE4
#define WEIGHTMILL_UNROLL _Pragma("GCC unroll 1")
#else
#define WEIGHTMILL_UNROLL _Pragma("GCC unroll 32")
#endif

#ifndef WEIGHTMILL_RANS_SHARED
#define WEIGHTMILL_RANS_SHARED
namespace entropy {
namespace {

/// For each set of up to eight lanes, the byte shuffle that deals words out to their low halves.
alignas(64) constexpr auto kDeal = [] {
  std::array<std::array<std::uint8_t, 32>, 256> shuffles{};
  for (unsigned set = 0; set < 256; ++set) {
    std::uint8_t next = 0;
    for (unsigned byte = 0; byte < 32; ++byte) {
      shuffles[set][byte] = (set >> byte / 4 & 1) != 0 && byte % 4 < 2 ? next++ : 0x80;
    }
  }
  return shuffles;
}();

/// For each such set, the shuffle that collects the words of all other lanes at a vector's end.
template <unsigned kLanes>
alignas(64) constexpr auto kCollect = [] {
  std::array<std::array<std::uint8_t, 16>, 1 << kLanes> shuffles{};
  for (unsigned set = 0; set < shuffles.size(); ++set) {
    unsigned next = 16;
    for (std::uint8_t byte = 2 * kLanes; byte-- != 0;) {
      if ((set >> byte / 2 & 1) == 0) shuffles[set][--next] = byte;
    }
  }
  return shuffles;
}();

std::uint32_t context_at(const Tables& tables, const std::uint8_t* contexts, std::size_t index) {
  return contexts == nullptr ? 0 : std::min(contexts[index], tables.last_context);
}

void encode_one(const Tables& tables, std::uint32_t context, std::uint8_t symbol,
                std::uint32_t& state, Heads& heads) {
  const std::uint32_t entry = tables.entries[context << 8 | symbol];
  const std::uint32_t frequency = (1U << tables.precision) - (entry >> 20);
  if ((entry & 1) != 0) *--heads.literals = symbol;
  if (state >> (31 - tables.precision) >= frequency) {
    heads.words -= 2;
    std::memcpy(heads.words, &state, 2);
    state >>= 16;
  }
  state += state / frequency * (entry >> 20) + (entry >> 8 & 0xFFF);
}

std::uint8_t decode_one(const Tables& tables, std::uint32_t context, std::uint32_t& state,
                        const std::uint8_t*& words) {
  const std::uint32_t slot = state & ((1U << tables.precision) - 1);
  const std::uint32_t entry = tables.entries[context << tables.precision | slot];
  state -= (state >> tables.precision) * (entry >> 20) + (entry >> 8 & 0xFFF);
  std::uint16_t word = 0;
  std::memcpy(&word, words, 2);
  const std::uint32_t low = state < kLowestState ? 1 : 0;
  state = state << (16 * low) | (word & (0 - low));
  words += std::size_t{2} * low;
  return static_cast<std::uint8_t>(entry);
}

}  // namespace
}  // namespace entropy
#endif

HWY_BEFORE_NAMESPACE();
namespace entropy::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

#if HWY_TARGET != HWY_SCALAR

using States = hn::CappedTag<std::uint32_t, 8>;
using Vector = hn::Vec<States>;
constexpr States kStates;
constexpr hn::RebindToSigned<States> kSigned;
constexpr hn::Rebind<std::uint16_t, States> kWords;
constexpr hn::Rebind<std::uint8_t, States> kSymbols;
constexpr hn::Full128<std::uint8_t> kBlock;
constexpr std::size_t kWidth = hn::MaxLanes(kStates);

/// Broadcasts and blends: on AMD processors a gather takes far longer.
template <class Index>
HWY_INLINE Vector look_up(const std::uint32_t* table, const Index* index) {
  // Without this fence a compiler takes the indices from their vector one by one, which is slower.
  asm("" : "+r"(index) : "m"(*reinterpret_cast<const std::array<Index, kWidth>*>(index)));
  const hn::Repartition<std::uint64_t, States> pairs;
  const auto two = [&](std::size_t at) HWY_ATTR {
    return hn::BitCast(pairs, hn::OddEven(hn::Set(kStates, table[index[at + 1]]),
                                          hn::Set(kStates, table[index[at]])));
  };
  const auto low = hn::OddEven(two(2), two(0));
  if constexpr (kWidth == 4) return hn::BitCast(kStates, low);
  return hn::BitCast(kStates, hn::OddEvenBlocks(hn::OddEven(two(6), two(4)), low));
}

HWY_INLINE unsigned set_of(hn::Mask<States> mask) {
  std::array<std::uint8_t, 8> bits{};
  hn::StoreMaskBits(kStates, mask, bits.data());
  return bits[0];
}

HWY_INLINE hn::Mask<States> less(Vector a, Vector b) {
  return hn::RebindMask(kStates, hn::Lt(hn::BitCast(kSigned, a), hn::BitCast(kSigned, b)));
}

HWY_INLINE std::uint64_t escapes_in(Vector entries) {
  return set_of(less(hn::ShiftLeft<31>(entries), hn::Zero(kStates)));
}

HWY_INLINE Vector load_contexts(const std::uint8_t* contexts, std::uint8_t last) {
  return hn::PromoteTo(kStates, hn::Min(hn::LoadU(kSymbols, contexts), hn::Set(kSymbols, last)));
}

HWY_INLINE Vector start_of(Vector entry) {
  return hn::And(hn::ShiftRight<8>(entry), hn::Set(kStates, 0xFFF));
}

/// The quotient, or one more. It is below 2^21, so that single precision errs by less than a half.
HWY_INLINE Vector divide_roughly(Vector dividend, Vector divisor) {
  const hn::RebindToFloat<States> floats;
  const auto quotient = hn::Div(hn::ConvertTo(floats, hn::BitCast(kSigned, dividend)),
                                hn::ConvertTo(floats, hn::BitCast(kSigned, divisor)));
  // Adding 2^23 leaves the nearest integer in the mantissa.
  const auto bias = hn::Set(floats, 8388608.0F);
  return hn::BitCast(kStates, hn::Xor(hn::Add(quotient, bias), bias));
}

/// Writes a word from each lane that has no room for its symbol.
HWY_INLINE Vector make_room(Vector state, Vector frequency, int precision, std::uint8_t*& words) {
  const auto fits = less(hn::ShiftRightSame(state, 31 - precision), frequency);
  const std::size_t set = set_of(fits);
  const auto shuffle = hn::Load(kBlock, kCollect<kWidth>[set].data());
  hn::StoreU(hn::TableLookupBytes(hn::TruncateTo(kWords, state), shuffle), kBlock, words - 16);
  words -= 2 * (kWidth - hwy::PopCount(set));
  return hn::IfThenElse(fits, state, hn::ShiftRight<16>(state));
}

HWY_INLINE Vector push(Vector state, Vector entry, Vector frequency, int precision) {
  const Vector rough = divide_roughly(state, frequency);
  const Vector rest = hn::Sub(state, hn::Mul(rough, frequency));
  const Vector excess =
      hn::IfThenElseZero(less(rest, hn::Zero(kStates)), hn::ShiftRight<20>(entry));
  return hn::Add(hn::Add(hn::ShiftLeftSame(rough, precision), start_of(entry)),
                 hn::Sub(rest, excess));
}

HWY_INLINE Vector pop(Vector state, Vector entry, int precision) {
  return hn::Sub(hn::Sub(state, start_of(entry)),
                 hn::Mul(hn::ShiftRightSame(state, precision), hn::ShiftRight<20>(entry)));
}

HWY_INLINE Vector refill(Vector state, const std::uint8_t*& words) {
  const hn::Repartition<std::uint8_t, States> bytes;
  const auto low = less(state, hn::Set(kStates, kLowestState));
  const std::size_t set = set_of(low);
  const auto dealt =
      hn::TableLookupBytesOr0(hn::LoadDup128(bytes, words), hn::Load(bytes, kDeal[set].data()));
  words += 2 * hwy::PopCount(set);
  return hn::IfThenElse(low, hn::Or(hn::ShiftLeft<16>(state), hn::BitCast(kStates, dealt)), state);
}

/// Writes the literals of one round, last first.
template <std::size_t kLanes>
HWY_INLINE void put_literals(const std::uint32_t* entries, const std::uint8_t* symbols,
                             std::uint8_t*& literals) {
  std::uint64_t escapes = 0;
  for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
    escapes |= escapes_in(hn::Load(kStates, entries + lane)) << lane;
  }
  while (escapes != 0) {
    const std::size_t lane = 63 - hwy::Num0BitsAboveMS1Bit_Nonzero64(escapes);
    *--literals = symbols[lane];
    escapes ^= std::uint64_t{1} << lane;
  }
}

/// Encodes whole rounds, in each of which every lane takes one symbol. Look-ups do not depend on
/// the states, so each is made a round ahead, while the arithmetic waits for its results.
template <std::size_t kLanes>
Heads encode_rounds(Tables tables, std::uint32_t* lanes, std::span<const std::uint8_t> symbols,
                    const std::uint8_t* contexts, Heads heads) {
  const int precision = static_cast<int>(tables.precision);
  const Vector total = hn::Set(kStates, 1U << precision);
  HWY_ALIGN std::array<std::uint16_t, kLanes> keys;
  HWY_ALIGN std::array<std::uint32_t, kLanes> entries;
  const auto make_keys = [&](std::size_t at) HWY_ATTR {
    const hn::CappedTag<std::uint8_t, 16> bytes;
    for (std::size_t lane = 0; lane < kLanes; lane += 16) {
      const auto context = contexts == nullptr ? hn::Zero(bytes)
                                               : hn::Min(hn::LoadU(bytes, contexts + at + lane),
                                                         hn::Set(bytes, tables.last_context));
      hn::StoreInterleaved2(hn::LoadU(bytes, &symbols[at + lane]), context, bytes,
                            reinterpret_cast<std::uint8_t*>(&keys[lane]));
    }
  };
  make_keys(symbols.size() - kLanes);
  for (std::size_t lane = 0; lane < kLanes; ++lane) entries[lane] = tables.entries[keys[lane]];
  for (std::size_t at = symbols.size(); at != 0;) {
    at -= kLanes;
    make_keys(at == 0 ? 0 : at - kLanes);
    Vector tags = hn::Zero(kStates);
    for (std::size_t lane = 0; lane < kLanes; lane += kWidth)
      tags = hn::Or(tags, hn::Load(kStates, &entries[lane]));
    if (HWY_UNLIKELY(escapes_in(tags) != 0))
      put_literals<kLanes>(entries.data(), &symbols[at], heads.literals);
#pragma GCC unroll 1
    for (std::size_t lane = kLanes; lane != 0;) {
      lane -= kWidth;
      const Vector entry = hn::Load(kStates, &entries[lane]);
      const Vector frequency = hn::Sub(total, hn::ShiftRight<20>(entry));
      const Vector state =
          make_room(hn::LoadU(kStates, lanes + lane), frequency, precision, heads.words);
      hn::StoreU(push(state, entry, frequency, precision), kStates, lanes + lane);
      hn::Store(look_up(tables.entries, &keys[lane]), kStates, &entries[lane]);
    }
  }
  return heads;
}

/// A vector's look-up, refill and next index are spread over the round, so that the processor
/// always has work whose inputs are ready.
template <std::size_t kLanes, bool kContexts>
const std::uint8_t* decode_rounds(Tables tables, std::uint32_t* lanes,
                                  std::span<std::uint8_t> symbols, const std::uint8_t* contexts,
                                  const std::uint8_t* words) {
  constexpr std::size_t kVectors = kLanes / kWidth;
  constexpr std::size_t kLag = kVectors * 3 / 8;
  const int precision = static_cast<int>(tables.precision);
  const Vector slots = hn::Set(kStates, (1U << precision) - 1);
  std::array<Vector, kVectors> states;
  HWY_ALIGN std::array<std::uint32_t, kLanes> keys;
  const auto prepare = [&](std::size_t v, std::size_t at) HWY_ATTR {
    Vector key = hn::And(states[v], slots);
    if constexpr (kContexts) {
      const Vector context = load_contexts(contexts + at + v * kWidth, tables.last_context);
      key = hn::Or(key, hn::ShiftLeftSame(context, precision));
    }
    hn::Store(key, kStates, &keys[v * kWidth]);
  };
  WEIGHTMILL_UNROLL
  for (std::size_t v = 0; v < kVectors; ++v) {
    states[v] = hn::LoadU(kStates, lanes + v * kWidth);
    prepare(v, 0);
  }
  for (std::size_t at = 0; at < symbols.size(); at += kLanes) {
    // The last round prepares keys that nobody uses, from contexts that exist.
    const std::size_t next = std::min(at + kLanes, symbols.size() - kLanes);
    WEIGHTMILL_UNROLL
    for (std::size_t v = 0; v < kVectors + kLag; ++v) {
      if (v < kVectors) {
        const Vector entry = look_up(tables.entries, &keys[v * kWidth]);
        hn::StoreU(hn::TruncateTo(kSymbols, entry), kSymbols, &symbols[at + v * kWidth]);
        states[v] = pop(states[v], entry, precision);
      }
      if (v >= kLag) {
        states[v - kLag] = refill(states[v - kLag], words);
        prepare(v - kLag, next);
      }
    }
  }
  WEIGHTMILL_UNROLL
  for (std::size_t v = 0; v < kVectors; ++v) hn::StoreU(states[v], kStates, lanes + v * kWidth);
  return words;
}

#endif

Heads encode(Tables tables, std::span<std::uint32_t> states, std::span<const std::uint8_t> symbols,
             const std::uint8_t* contexts, Heads heads) {
  const std::size_t last_lane = states.size() - 1;
  for (std::size_t left = symbols.size(); left != 0;) {
#if HWY_TARGET != HWY_SCALAR
    if (states.size() >= 16 && (left & last_lane) == 0) {
      const auto rounds = states.size() == 16 ? encode_rounds<16> : encode_rounds<64>;
      return rounds(tables, states.data(), symbols.first(left), contexts, heads);
    }
#endif
    --left;
    encode_one(tables, context_at(tables, contexts, left), symbols[left], states[left & last_lane],
               heads);
  }
  return heads;
}

const std::uint8_t* decode(Tables tables, std::span<std::uint32_t> states, std::size_t lane,
                           std::span<std::uint8_t> symbols, const std::uint8_t* contexts,
                           const std::uint8_t* words) {
  const std::size_t last_lane = states.size() - 1;
  for (std::size_t at = 0; at < symbols.size();) {
#if HWY_TARGET != HWY_SCALAR
    const std::size_t whole = (symbols.size() - at) & ~last_lane;
    if (states.size() >= 16 && lane == 0 && whole != 0) {
      auto rounds = states.size() == 16 ? decode_rounds<16, true> : decode_rounds<64, true>;
      if (contexts == nullptr)
        rounds = states.size() == 16 ? decode_rounds<16, false> : decode_rounds<64, false>;
      words = rounds(tables, states.data(), symbols.subspan(at, whole),
                     contexts == nullptr ? nullptr : contexts + at, words);
      at += whole;
      continue;
    }
#endif
    symbols[at] = decode_one(tables, context_at(tables, contexts, at), states[lane], words);
    lane = (lane + 1) & last_lane;
    ++at;
  }
  return words;
}

}  // namespace entropy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace entropy {

HWY_EXPORT(encode);
HWY_EXPORT(decode);

Heads encode_symbols(const Tables& tables, std::span<std::uint32_t> states,
                     std::span<const std::uint8_t> symbols, const std::uint8_t* contexts,
                     Heads heads) {
  return HWY_DYNAMIC_DISPATCH(encode)(tables, states, symbols, contexts, heads);
}

const std::uint8_t* decode_symbols(const Tables& tables, std::span<std::uint32_t> states,
                                   std::size_t lane, std::span<std::uint8_t> symbols,
                                   const std::uint8_t* contexts, const std::uint8_t* words) {
  return HWY_DYNAMIC_DISPATCH(decode)(tables, states, lane, symbols, contexts, words);
}

}  // namespace entropy
#endif
