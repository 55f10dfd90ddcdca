#include "support/entropy/rans.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "support/entropy/rans.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

#ifndef WEIGHTMILL_RANS_SHARED
#define WEIGHTMILL_RANS_SHARED
namespace entropy {
namespace {

/// For each set of up to eight lanes, the byte shuffle that deals words out to them or, with
/// `Collect`, that gathers their words at the end of the vector.
template <bool Collect>
alignas(64) constexpr auto kShuffles = [] {
  std::array<std::array<std::uint8_t, 16>, 256> shuffles{};
  for (unsigned set = 0; set < 256; ++set) {
    shuffles[set].fill(0x80);
    unsigned word = Collect ? 8 - __builtin_popcount(set) : 0;
    for (unsigned lane = 0; lane < 8; ++lane) {
      if ((set >> lane & 1) == 0) continue;
      for (unsigned byte = 0; byte < 2; ++byte) {
        shuffles[set][2 * (Collect ? word : lane) + byte] =
            static_cast<std::uint8_t>(2 * (Collect ? lane : word) + byte);
      }
      ++word;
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
HWY_INLINE Vector look_up(const std::uint32_t* table, const std::uint32_t* index) {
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

/// Encodes whole rounds, in each of which every lane takes one symbol.
Heads encode_rounds(Tables tables, std::span<std::uint32_t> states,
                    std::span<const std::uint8_t> symbols, const std::uint8_t* contexts,
                    Heads heads) {
  const int precision = static_cast<int>(tables.precision);
  const Vector total = hn::Set(kStates, 1U << precision);
  HWY_ALIGN std::array<std::uint32_t, kMaxLanes> index, entries, frequencies;
  for (std::size_t at = symbols.size(); at != 0;) {
    at -= states.size();
    Vector escapes = hn::Zero(kStates);
    for (std::size_t lane = 0; lane < states.size(); lane += kWidth) {
      Vector key = hn::PromoteTo(kStates, hn::LoadU(kSymbols, &symbols[at + lane]));
      if (contexts != nullptr) {
        key =
            hn::Or(key, hn::ShiftLeft<8>(load_contexts(contexts + at + lane, tables.last_context)));
      }
      hn::Store(key, kStates, &index[lane]);
    }
    for (std::size_t lane = states.size(); lane != 0;) {
      lane -= kWidth;
      const Vector entry = look_up(tables.entries, &index[lane]);
      hn::Store(entry, kStates, &entries[lane]);
      escapes = hn::Or(escapes, entry);
      const Vector frequency = hn::Sub(total, hn::ShiftRight<20>(entry));
      hn::Store(frequency, kStates, &frequencies[lane]);
      const Vector state = hn::LoadU(kStates, &states[lane]);
      const auto fits = less(hn::ShiftRightSame(state, 31 - precision), frequency);
      const unsigned full = set_of(fits) ^ ((1U << kWidth) - 1);
      const auto words = hn::TableLookupBytes(hn::TruncateTo(kWords, state),
                                              hn::Load(kBlock, kShuffles<true>[full].data()));
      hn::StoreU(words, kBlock, heads.words - 16);
      heads.words -= 2 * hwy::PopCount(full);
      hn::StoreU(hn::IfThenElse(fits, state, hn::ShiftRight<16>(state)), kStates, &states[lane]);
    }
    for (std::size_t lane = 0; lane < states.size(); lane += kWidth) {
      const Vector state = hn::LoadU(kStates, &states[lane]);
      const Vector entry = hn::Load(kStates, &entries[lane]);
      const Vector frequency = hn::Load(kStates, &frequencies[lane]);
      const Vector rough = divide_roughly(state, frequency);
      const Vector rest = hn::Sub(state, hn::Mul(rough, frequency));
      const Vector excess =
          hn::IfThenElseZero(less(rest, hn::Zero(kStates)), hn::ShiftRight<20>(entry));
      hn::StoreU(hn::Add(hn::Add(hn::ShiftLeftSame(rough, precision), start_of(entry)),
                         hn::Sub(rest, excess)),
                 kStates, &states[lane]);
    }
    if (HWY_LIKELY(hn::AllTrue(kStates, hn::Eq(hn::ShiftLeft<31>(escapes), hn::Zero(kStates)))))
      continue;
    for (std::size_t lane = states.size(); lane-- != 0;) {
      heads.literals[-1] = symbols[at + lane];
      heads.literals -= entries[lane] & 1;
    }
  }
  return heads;
}

const std::uint8_t* decode_rounds(Tables tables, std::span<std::uint32_t> states,
                                  std::span<std::uint8_t> symbols, const std::uint8_t* contexts,
                                  const std::uint8_t* words) {
  const int precision = static_cast<int>(tables.precision);
  const Vector slots = hn::Set(kStates, (1U << precision) - 1);
  HWY_ALIGN std::array<std::uint32_t, kMaxLanes> index, entries;
  for (std::size_t at = 0; at < symbols.size(); at += states.size()) {
    for (std::size_t lane = 0; lane < states.size(); lane += kWidth) {
      Vector key = hn::And(hn::LoadU(kStates, &states[lane]), slots);
      if (contexts != nullptr) {
        key = hn::Or(key, hn::ShiftLeftSame(
                              load_contexts(contexts + at + lane, tables.last_context), precision));
      }
      hn::Store(key, kStates, &index[lane]);
    }
    for (std::size_t lane = 0; lane < states.size(); lane += kWidth) {
      const Vector entry = look_up(tables.entries, &index[lane]);
      hn::StoreU(hn::TruncateTo(kSymbols, entry), kSymbols, &symbols[at + lane]);
      Vector state = hn::LoadU(kStates, &states[lane]);
      state = hn::Sub(hn::Sub(state, start_of(entry)),
                      hn::Mul(hn::ShiftRightSame(state, precision), hn::ShiftRight<20>(entry)));
      hn::StoreU(state, kStates, &states[lane]);
    }
    for (std::size_t lane = 0; lane < states.size(); lane += kWidth) {
      const Vector state = hn::LoadU(kStates, &states[lane]);
      const auto low = less(state, hn::Set(kStates, kLowestState));
      const unsigned set = set_of(low);
      const hn::Repartition<std::uint8_t, decltype(kWords)> bytes;
      const auto dealt = hn::TableLookupBytes(hn::LoadU(bytes, words),
                                              hn::Load(bytes, kShuffles<false>[set].data()));
      words += 2 * hwy::PopCount(set);
      const Vector filled =
          hn::Or(hn::ShiftLeft<16>(state), hn::PromoteTo(kStates, hn::BitCast(kWords, dealt)));
      hn::StoreU(hn::IfThenElse(low, filled, state), kStates, &states[lane]);
    }
  }
  return words;
}

#endif

Heads encode(const Tables& tables, std::span<std::uint32_t> states,
             std::span<const std::uint8_t> symbols, const std::uint8_t* contexts, Heads heads) {
  const std::size_t last_lane = states.size() - 1;
  for (std::size_t left = symbols.size(); left != 0;) {
#if HWY_TARGET != HWY_SCALAR
    if (states.size() >= kWidth && (left & last_lane) == 0) {
      return encode_rounds(tables, states, symbols.first(left), contexts, heads);
    }
#endif
    --left;
    encode_one(tables, context_at(tables, contexts, left), symbols[left], states[left & last_lane],
               heads);
  }
  return heads;
}

const std::uint8_t* decode(const Tables& tables, std::span<std::uint32_t> states, std::size_t lane,
                           std::span<std::uint8_t> symbols, const std::uint8_t* contexts,
                           const std::uint8_t* words) {
  const std::size_t last_lane = states.size() - 1;
  for (std::size_t at = 0; at < symbols.size();) {
#if HWY_TARGET != HWY_SCALAR
    const std::size_t whole = (symbols.size() - at) & ~last_lane;
    if (states.size() >= kWidth && lane == 0 && whole != 0) {
      words = decode_rounds(tables, states, symbols.subspan(at, whole),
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
