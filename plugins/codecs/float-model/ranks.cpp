#include "codecs/float-model/ranks.hpp"

#include <cassert>
#include <utility>

#define HWY_WANT_AVX3_DL
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(WEIGHTMILL_SIMD_TARGETS | HWY_AVX3 | HWY_AVX3_DL))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/float-model/ranks.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "codecs/float-model/merge-inl.hpp"
#include "codecs/float-model/order-inl.hpp"
#include "codecs/float-model/shorts-inl.hpp"

// Unrolling makes the shifts constant. Elsewhere it would only lengthen the build.
#undef WEIGHTMILL_UNROLL_SPAN
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128 || HWY_TARGET == HWY_SSE4 || HWY_IS_ASAN
#define WEIGHTMILL_UNROLL_SPAN _Pragma("GCC unroll 1")
#else
#define WEIGHTMILL_UNROLL_SPAN _Pragma("GCC unroll 8")
#endif

HWY_BEFORE_NAMESPACE();
namespace floats::HWY_NAMESPACE {

void rank(const Reordering& to_codes, wm::Buffer leads, const std::uint8_t* predictions,
          std::uint8_t* spare, std::size_t first, std::vector<std::uint32_t>& outside) {
  // A copy stays in registers, since no store can alias it.
  const Reordering by = to_codes;
  for (std::size_t at = 0; at < leads.size();) {
    // The loop is left to note exceptions, since a call inside it would empty the registers.
    auto beyond = hn::FirstN(kBytes, 0);
    do {
      prefetch_ahead(&leads[at]);
      prefetch_ahead(spare + at);
      const Vector residual = hn::Sub(load(&leads[at]), load(predictions + at));
      beyond = hn::TestBit(residual, all(kBeyond));
      const Vector code = reorder<Method::kRanks>(by, hn::IfThenZeroElse(beyond, residual));
      store(blend(kSpareMantissa, load(spare + at), code), spare + at);
      store(keep(code, kSymbolMask), &leads[at]);
      at += kLanes;
    } while (at < leads.size() && hn::AllFalse(kBytes, beyond));
    add_positions(beyond, first + at - kLanes, outside);
  }
}

std::uint8_t* shorten(wm::Bytes symbols, std::uint8_t* shorts, std::uint8_t* rare) {
  for (std::size_t span = 0; span < symbols.size(); span += kShortSpan, shorts += kLine) {
    std::array<Vector, kShortSpan / kLanes> codes;
    prefetch_ahead(shorts, kLine);
#pragma GCC unroll 4
    for (std::size_t part = 0; part < codes.size(); ++part) {
      const std::uint8_t* from = &symbols[span + part * kLanes];
      codes[part] = hn::SaturatedSub(load(from), all(kHighestRare));
      put_rare(from, hn::Eq(codes[part], all(0)), rare);
    }
    put_shorts(codes, shorts);
  }
  return rare;
}

template <Number kNumber, bool kShortCodes>
std::size_t restore_as(const Reordering& to_residuals, const Ranked& given, std::uint8_t* numbers) {
  const Reordering by = to_residuals;
  const Ranked in = given;
  const std::uint8_t* next = in.symbols;
  for (std::size_t span = 0; span < in.predictions.size(); span += kShortSpan) {
    const std::uint8_t* shorts = kShortCodes ? in.shorts + span / kShortsPerByte : nullptr;
    if constexpr (kShortCodes) prefetch_ahead(shorts, kLine);
    prefetch_ahead(in.remainder.spare + span, kShortSpan);
    WEIGHTMILL_UNROLL_SPAN
    for (std::size_t part = 0; part < kShortSpan; part += kLanes) {
      const std::size_t at = span + part;
      Vector symbol;
      if constexpr (kShortCodes) {
        const Vector common =
            hn::OrAnd(all(kHighestRare), get_shorts(shorts, part), all(kShortMask));
        const auto is_rare = hn::Eq(common, all(kHighestRare));
        symbol = hn::IfThenElse(is_rare, take_rare(is_rare, next), common);
      } else {
        symbol = load(std::exchange(next, next + kLanes));
      }
      const Vector residual = reorder<Method::kRanks>(
          by, hn::OrAnd(symbol, load(in.remainder.spare + at), all(kSpareCode)));
      merge_vector<kNumber>(all(in.window), hn::Add(residual, load(&in.predictions[at])),
                            in.remainder, at, numbers);
    }
  }
  return next - in.symbols;
}

template <Number kNumber>
std::size_t restore_either(const Reordering& by, const Ranked& ranked, std::uint8_t* numbers) {
  return (ranked.shorts != nullptr ? restore_as<kNumber, true>
                                   : restore_as<kNumber, false>)(by, ranked, numbers);
}

std::size_t restore(Number number, const Reordering& by, const Ranked& ranked,
                    std::uint8_t* numbers) {
  constexpr std::array kByNumber{restore_either<Number::kE4M3>, restore_either<Number::kE4M3>,
                                 restore_either<Number::kF16>, restore_either<Number::kBf16>,
                                 restore_either<Number::kF32>};
  return kByNumber[static_cast<std::size_t>(number)](by, ranked, numbers);
}

void pair_up(const std::uint8_t* symbols, wm::Buffer pairs) {
  for (std::size_t at = 0; at < pairs.size(); at += kLanes) {
    Vector first, second;
    hn::LoadInterleaved2(kBytes, symbols + 2 * at, first, second);
    store(blend(0x0F, slide<-kSymbolShift>(first), slide<4 - kSymbolShift>(second)), &pairs[at]);
  }
}

void unpair(wm::Bytes pairs, std::uint8_t* symbols) {
  for (std::size_t at = 0; at < pairs.size(); at += kLanes) {
    const Vector pair = load(&pairs[at]);
    store_interleaved(keep(slide<kSymbolShift>(pair), kSymbolMask),
                      keep(slide<kSymbolShift - 4>(pair), kSymbolMask), symbols + 2 * at);
  }
}

}  // namespace floats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace floats {

HWY_EXPORT(rank);
HWY_EXPORT(shorten);
HWY_EXPORT(restore);
HWY_EXPORT(pair_up);
HWY_EXPORT(unpair);

void rank(const Reordering& to_codes, wm::Buffer leads, const std::uint8_t* predictions,
          std::uint8_t* spare, std::size_t first, std::vector<std::uint32_t>& outside) {
  assert(leads.size() % kGroup == 0);
  HWY_DYNAMIC_DISPATCH(rank)(to_codes, leads, predictions, spare, first, outside);
}
std::uint8_t* shorten(wm::Bytes symbols, std::uint8_t* shorts, std::uint8_t* rare) {
  assert(symbols.size() % kGroup == 0 && rare <= symbols.data());
  return HWY_DYNAMIC_DISPATCH(shorten)(symbols, shorts, rare);
}
std::size_t restore(Number number, const Reordering& to_residuals, const Ranked& ranked,
                    std::uint8_t* numbers) {
  assert(ranked.predictions.size() % kGroup == 0);
  return HWY_DYNAMIC_DISPATCH(restore)(number, to_residuals, ranked, numbers);
}
void pair_up(const std::uint8_t* symbols, wm::Buffer pairs) {
  HWY_DYNAMIC_DISPATCH(pair_up)(symbols, pairs);
}
void unpair(wm::Bytes pairs, std::uint8_t* symbols) {
  HWY_DYNAMIC_DISPATCH(unpair)(pairs, symbols);
}

}  // namespace floats
#endif
