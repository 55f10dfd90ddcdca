#include "support/entropy/rans_wide.hpp"

#include <array>
#include <utility>

#define HWY_WANT_AVX3_DL
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(HWY_SCALAR | HWY_EMU128 | HWY_AVX3 | HWY_AVX3_DL | HWY_NEON))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "support/entropy/rans_wide.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h

#include "support/entropy/rans-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace entropy::HWY_NAMESPACE {

#if HWY_MAX_BYTES == 64

constexpr __mmask16 kAllLanes = 0xFFFF;

HWY_INLINE Vector all(std::uint32_t value) { return hn::Set(kStates, value); }
HWY_INLINE Vector widen(const std::uint8_t* bytes) {
  return hn::PromoteTo(kStates, hn::LoadU(kSymbols, bytes));
}

/// Writes a word from each lane that has no room for its symbol.
HWY_INLINE Vector renormalise(Vector state, Vector frequency, Vector shift, std::uint8_t*& words) {
  const __mmask16 full = _mm512_cmpge_epi32_mask((state >> shift).raw, frequency.raw);
  const std::size_t count = hwy::PopCount(full);
  words -= kWordBytes * count;
  _mm256_mask_storeu_epi16(words, static_cast<__mmask16>((1U << count) - 1),
                           _mm512_maskz_cvtepi32_epi16(
                               kAllLanes, _mm512_mask_compress_epi32(state.raw, full, state.raw)));
  return {_mm512_mask_srli_epi32(state.raw, full, state.raw, kWordBits)};
}

constexpr int kToNearest = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;

/// What a vector of symbols brings to `push`. None of it depends on the states.
struct Entries {
  Vector packed;
  Vector frequency;
  __m512 reciprocal;
};

HWY_INLINE __m512 to_floats(Vector whole) {
  return _mm512_maskz_cvt_roundepi32_ps(kAllLanes, whole.raw, kToNearest);
}

HWY_INLINE Entries unpack(Vector packed, Vector total) {
  const Vector frequency = total - others_in(packed);
  return {
      packed, frequency,
      _mm512_maskz_div_round_ps(kAllLanes, _mm512_set1_ps(1), to_floats(frequency), kToNearest)};
}

/// As `push` in rans_encoder.cpp, which explains the rough quotient.
HWY_INLINE Vector push(Vector state, const Entries& entries, Vector precision) {
  const __m512 quotient =
      _mm512_maskz_mul_round_ps(kAllLanes, to_floats(state), entries.reciprocal, kToNearest);
  const Vector rough{_mm512_maskz_cvt_roundps_epi32(kAllLanes, quotient, kToNearest)};
  const Vector rest = state - rough * entries.frequency;
  const Vector sum = (rough << precision) + starts_in(entries.packed) + rest;
  return hn::IfThenElse(less(rest, all(0)), sum - others_in(entries.packed), sum);
}

/// The entries of kManyWays symbols.
using Found = std::array<Vector, kManyWays / kLanes>;

template <bool kContexts>
class Finder {
 public:
  explicit Finder(const Tables& tables) : tables_(tables) {}

  HWY_INLINE Found find(const std::uint8_t* symbols, const std::uint8_t* contexts) const {
    Found found;
#pragma GCC unroll 4
    for (std::size_t at = 0; at < kManyWays; at += kLanes) {
      if constexpr (kContexts) {
        const Vector context = hn::Min(widen(contexts + at), all(tables_.last_context));
        alignas(64) std::array<std::uint32_t, kLanes> keys;  // A context above a symbol.
        _mm512_store_si512(keys.data(), (widen(symbols + at) | hn::ShiftLeft<8>(context)).raw);
        found[at / kLanes] = look_up(tables_.entries, keys.data());
      } else {
        found[at / kLanes] = look_up(tables_.entries, symbols + at);
      }
    }
    return found;
  }

 private:
  Tables tables_;
};

#if HWY_TARGET == HWY_AVX3_DL

/// One table is small enough for byte shuffles, one byte of its entries at a time.
template <>
class Finder<false> {
 public:
  explicit Finder(const Tables& tables) {
    for (std::size_t byte = 0; byte < planes_.size(); ++byte) {
      for (std::size_t symbol = 0; symbol < 256; ++symbol)
        planes_[byte][symbol] = static_cast<std::uint8_t>(tables.entries[symbol] >> 8 * byte);
    }
  }

  HWY_INLINE Found find(const std::uint8_t* symbols, const std::uint8_t*) const {
    // Interleaving stays within blocks of 16 bytes, so the symbols are dealt out to those first.
    const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    const __m512i keys =
        _mm512_maskz_permutexvar_epi32(kAllLanes, order, _mm512_loadu_si512(symbols));
    const auto plane = [&](std::size_t byte) HWY_ATTR {
      const auto* table = reinterpret_cast<const __m512i*>(planes_[byte].data());
      return _mm512_mask_blend_epi8(_mm512_movepi8_mask(keys),
                                    _mm512_permutex2var_epi8(table[0], keys, table[1]),
                                    _mm512_permutex2var_epi8(table[2], keys, table[3]));
    };
    const __m512i a = plane(0), b = plane(1), c = plane(2), d = plane(3);
    const __m512i low = _mm512_unpacklo_epi8(a, b), high = _mm512_unpacklo_epi8(c, d);
    const __m512i next_low = _mm512_unpackhi_epi8(a, b), next_high = _mm512_unpackhi_epi8(c, d);
    return {{{_mm512_unpacklo_epi16(low, high)},
             {_mm512_unpackhi_epi16(low, high)},
             {_mm512_unpacklo_epi16(next_low, next_high)},
             {_mm512_unpackhi_epi16(next_low, next_high)}}};
  }

 private:
  alignas(64) std::array<std::array<std::uint8_t, 256>, 4> planes_{};
};

#endif

HWY_INLINE void put_literals(const Found& found, const std::uint8_t* symbols, Outputs& out) {
  const Vector tags = found[0] | found[1] | found[2] | found[3];
  if (HWY_LIKELY(hn::AllFalse(kStates, hn::TestBit(tags, all(kEscapeTag))))) return;
  std::uint64_t escapes = 0;
#pragma GCC unroll 4
  for (std::size_t v = 0; v < found.size(); ++v)
    escapes |= std::uint64_t{hn::TestBit(found[v], all(kEscapeTag)).raw} << v * kLanes;
  out.put_literals(escapes, symbols);
}

/// Takes kManyWays symbols at a time. Look-ups do not depend on the states, so each is made one
/// such run ahead.
template <bool kContexts>
Outputs encode_rounds(Tables tables, std::span<std::uint32_t> all_states,
                      std::span<const std::uint8_t> symbols, const std::uint8_t* contexts,
                      Outputs out) {
  const Vector precision = all(tables.precision);
  const Vector shift = all(kStateBits - tables.precision);
  const Vector total = all(1U << tables.precision);
  const Finder<kContexts> finder(tables);
  const auto find = [&](std::size_t at) HWY_ATTR {
    return finder.find(&symbols[at], kContexts ? contexts + at : nullptr);
  };
  Found next = find(symbols.size() - kManyWays);
  for (std::size_t at = symbols.size(); at != 0;) {
    at -= kManyWays;
    const Found found = std::exchange(next, find(at == 0 ? 0 : at - kManyWays));
    put_literals(found, &symbols[at], out);
    std::uint32_t* states = &all_states[at & (all_states.size() - 1)];
#pragma GCC unroll 4
    for (std::size_t back = 1; back <= found.size(); ++back) {
      const std::size_t v = found.size() - back;
      const Entries entries = unpack(found[v], total);
      const Vector state =
          renormalise(hn::LoadU(kStates, states + v * kLanes), entries.frequency, shift, out.words);
      _mm512_storeu_si512(states + v * kLanes, push(state, entries, precision).raw);
    }
  }
  return out;
}

EncodeRounds* choose_encoder(bool has_contexts) {
  return has_contexts ? encode_rounds<true> : encode_rounds<false>;
}

#else

EncodeRounds* choose_encoder(bool) { return nullptr; }

#endif

}  // namespace entropy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace entropy {

HWY_EXPORT(choose_encoder);

EncodeRounds* wide_encoder(bool has_contexts) {
  return HWY_DYNAMIC_DISPATCH(choose_encoder)(has_contexts);
}

}  // namespace entropy
#endif
