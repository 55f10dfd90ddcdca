// The decoding loops. rans.hpp has the arithmetic.
#include <array>
#include <cassert>
#include <cstring>

#include "support/entropy/rans.hpp"

#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(WEIGHTMILL_SIMD_TARGETS | HWY_AVX3))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "support/entropy/rans_decoder.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h

#include "support/entropy/rans-inl.hpp"

// Unrolling keeps the states in registers. Under a sanitizer it would only take minutes to compile.
#undef WEIGHTMILL_UNROLL
#if HWY_IS_ASAN || defined(__SANITIZE_ADDRESS__) || HWY_IS_TSAN || \
    HWY_MAX_BYTES == 16 && HWY_ARCH_X86
#define WEIGHTMILL_UNROLL _Pragma("GCC unroll 1")
#else
#define WEIGHTMILL_UNROLL _Pragma("GCC unroll 32")
#endif

HWY_BEFORE_NAMESPACE();
namespace entropy::HWY_NAMESPACE {

HWY_INLINE std::uint8_t decode_one(const Tables& tables, std::uint32_t context,
                                   std::uint32_t& state, const std::uint8_t*& words) {
  const std::uint32_t slot = state & ((1U << tables.precision) - 1);
  const std::uint32_t entry = tables.entries[context << tables.precision | slot];
  assert(slot - start_of(entry) < (1U << tables.precision) - others_of(entry));
  // The state holds 2^P times the quotient, and `others` times less leaves `frequency`.
  state -= (state >> tables.precision) * others_of(entry) + start_of(entry);
  // Whether a word is due is as good as random, so no branch asks.
  std::uint16_t word = 0;
  std::memcpy(&word, words, kWordBytes);
  const std::uint32_t due = state < kLowestState ? 1 : 0;
  state = state << (kWordBits * due) | (word & (0 - due));
  words += kWordBytes * due;
  return static_cast<std::uint8_t>(entry);
}

/// Whole rounds of four ways and no contexts, with the states in registers.
const std::uint8_t* decode_fours(Tables tables, std::uint32_t* states,
                                 std::span<std::uint8_t> symbols, const std::uint8_t* words) {
  std::array own{states[0], states[1], states[2], states[3]};
  for (std::size_t at = 0; at < symbols.size(); at += own.size()) {
#pragma GCC unroll 4
    for (std::size_t way = 0; way < own.size(); ++way)
      symbols[at + way] = decode_one(tables, 0, own[way], words);
  }
  std::ranges::copy(own, states);
  return words;
}

#if HWY_TARGET != HWY_SCALAR

HWY_INLINE Vector load_contexts(const std::uint8_t* contexts, std::uint8_t last) {
  return hn::PromoteTo(kStates, hn::Min(hn::LoadU(kSymbols, contexts), hn::Set(kSymbols, last)));
}

/// Takes a symbol out of each state.
HWY_INLINE Vector pop(Vector state, Vector entry, int precision) {
  return hn::Sub(hn::Sub(state, starts_in(entry)),
                 hn::Mul(hn::ShiftRightSame(state, precision), others_in(entry)));
}

HWY_INLINE void store_symbols(Vector entries, std::uint8_t* symbols) {
#if HWY_MAX_BYTES == 64
  _mm512_mask_cvtepi32_storeu_epi8(symbols, 0xFFFF, entries.raw);
#else
  hn::StoreU(hn::TruncateTo(kSymbols, entries), kSymbols, symbols);
#endif
}

/// Decodes whole rounds. A vector is renormalised and gets its next keys kLag vectors after its
/// look-up, so that the processor always has work whose inputs are ready.
template <std::size_t kWays, bool kContexts>
const std::uint8_t* decode_rounds(Tables tables, std::uint32_t* stored,
                                  std::span<std::uint8_t> symbols, const std::uint8_t* contexts,
                                  const std::uint8_t* words, Errand errand) {
  assert(!symbols.empty() && symbols.size() % kWays == 0);
  constexpr std::size_t kVectors = kWays / kLanes;
  // Tuned: a shorter lag waits for the product, and a longer one for the next keys.
  constexpr std::size_t kLag = kVectors * 3 / 8;
  const int precision = static_cast<int>(tables.precision);
  const Vector slot_mask = hn::Set(kStates, (1U << precision) - 1);
  std::array<Vector, kVectors> states;
  HWY_ALIGN std::array<std::uint32_t, kWays> keys;  // A context above a slot.
  const auto prepare = [&](std::size_t v, std::size_t at) HWY_ATTR {
    Vector key = hn::And(states[v], slot_mask);
    if constexpr (kContexts) {
      const Vector context = load_contexts(contexts + at + v * kLanes, tables.last_context);
      key = hn::Or(key, hn::ShiftLeftSame(context, precision));
    }
    hn::Store(key, kStates, &keys[v * kLanes]);
  };
  WEIGHTMILL_UNROLL
  for (std::size_t v = 0; v < kVectors; ++v) {
    states[v] = hn::LoadU(kStates, stored + v * kLanes);
    prepare(v, 0);
  }
  for (std::size_t at = 0; at < symbols.size(); at += kWays) {
    // The last round prepares keys that nobody uses, from contexts that exist.
    const std::size_t next = std::min(at + kWays, symbols.size() - kWays);
    WEIGHTMILL_UNROLL
    for (std::size_t v = 0; v < kVectors + kLag; ++v) {
      if (v < kVectors) {
        if (kWays >= kManyWays && v * kLanes % kManyWays == 0) {
          __builtin_prefetch(words + kWordsAhead);
          errand.run();
        }
        const Vector entry = look_up(tables.entries, &keys[v * kLanes]);
        store_symbols(entry, &symbols[at + v * kLanes]);
        states[v] = pop(states[v], entry, precision);
      }
      if (v >= kLag) {
        states[v - kLag] = refill(states[v - kLag], words);
        prepare(v - kLag, next);
      }
    }
  }
  WEIGHTMILL_UNROLL
  for (std::size_t v = 0; v < kVectors; ++v) hn::StoreU(states[v], kStates, stored + v * kLanes);
  return words;
}

template <bool kContexts>
auto* choose_rounds(std::size_t ways) {
  if (ways == kFewestVectorWays) return decode_rounds<kFewestVectorWays, kContexts>;
  return ways == kManyWays ? decode_rounds<kManyWays, kContexts>
                           : decode_rounds<kMaxWays, kContexts>;
}

#endif

/// Takes whole rounds where it can, and the symbols around them one at a time.
const std::uint8_t* decode(Tables tables, std::span<std::uint32_t> states, std::size_t way,
                           std::span<std::uint8_t> symbols, const std::uint8_t* contexts,
                           const std::uint8_t* words, [[maybe_unused]] Errand errand) {
  const std::size_t last_way = states.size() - 1;
  for (std::size_t at = 0; at < symbols.size();) {
    const std::size_t whole = way == 0 ? (symbols.size() - at) & ~last_way : 0;
    if (states.size() == 4 && contexts == nullptr && whole != 0) {
      words = decode_fours(tables, states.data(), symbols.subspan(at, whole), words);
      at += whole;
      continue;
    }
#if HWY_TARGET != HWY_SCALAR
    if (states.size() >= kFewestVectorWays && whole != 0) {
      auto* rounds =
          (contexts != nullptr ? choose_rounds<true> : choose_rounds<false>)(states.size());
      words = rounds(tables, states.data(), symbols.subspan(at, whole),
                     contexts == nullptr ? nullptr : contexts + at, words, errand);
      at += whole;
      continue;
    }
#endif
    symbols[at] = decode_one(tables, tables.choose(contexts, at), states[way], words);
    way = (way + 1) & last_way;
    ++at;
  }
  return words;
}

}  // namespace entropy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace entropy {

HWY_EXPORT(decode);

const std::uint8_t* decode_symbols(const Tables& tables, std::span<std::uint32_t> states,
                                   std::size_t way, std::span<std::uint8_t> symbols,
                                   const std::uint8_t* contexts, const std::uint8_t* words,
                                   Errand errand) {
  assert(is_way_count(states.size()) && way < states.size());
  assert(std::ranges::all_of(states, is_normalised));
  const std::uint8_t* next =
      HWY_DYNAMIC_DISPATCH(decode)(tables, states, way, symbols, contexts, words, errand);
  // Both hold whatever the words are.
  assert(std::ranges::all_of(states, is_normalised));
  assert(next <= words + kWordBytes * symbols.size());
  return next;
}

}  // namespace entropy
#endif
