// Applies an order to a vector. Highway includes this once for each target, hence the toggle.
#if defined(FLOATS_ORDER_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FLOATS_ORDER_INL
#undef FLOATS_ORDER_INL
#else
#define FLOATS_ORDER_INL
#endif

#include "codecs/float-model/order.hpp"
#include "codecs/float-model/vectors.hpp"

HWY_BEFORE_NAMESPACE();
namespace floats::HWY_NAMESPACE {

/// Zero for bytes that are negative or below `lowest`; else it goes by their low four bits.
HWY_INLINE Vector look_up(const std::uint8_t* table, Vector byte, std::size_t lowest) {
#if HWY_TARGET == HWY_SCALAR
  const std::uint8_t value = hn::GetLane(byte);
  return all(value >= lowest && value < kSign ? table[value % Reordering::kTable] : 0);
#else
  const hn::RebindToSigned<ByteTag> tag;
  Vector index = hn::BitCast(
      kBytes,
      hn::SaturatedSub(hn::BitCast(tag, byte), hn::Set(tag, static_cast<std::int8_t>(lowest))));
  // Only x86 ignores the bits between by itself.
  if constexpr (HWY_ARCH_X86 == 0 || HWY_TARGET == HWY_EMU128) index = keep(index, kSign | 15);
  return hn::TableLookupBytesOr0(hn::LoadDup128(kBytes, table), index);
#endif
}

/// No residual may lie above the high ones.
template <Method kMethod>
HWY_INLINE Vector reorder(const Reordering& by, Vector residual) {
  constexpr std::size_t kSteps = order_steps(kMethod);
#if HWY_TARGET == HWY_AVX3_DL
  const __m512i changes = _mm512_mask_permutexvar_epi8(
      _mm512_maskz_permutexvar_epi8(~__mmask64{0}, residual.raw, load(by.positive.data()).raw),
      _mm512_movepi8_mask(residual.raw), residual.raw, load(by.negative.data()).raw);
  const Vector changed = hn::Xor(residual, Vector{changes});
  if constexpr (kSteps < Reordering::kWideTable) return changed;
  return hn::IfThenElse(hn::TestBit(residual, all(kSteps)), changed, residual);
#else
  const Vector flipped = hn::Xor(residual, all(kSign));
  Vector result = residual;
#pragma GCC unroll 4
  for (std::size_t step = 0; step < kSteps; step += Reordering::kTable) {
    result = hn::Xor3(result, look_up(&by.changes[step], residual, kSteps + step),
                      look_up(&by.changes[kSteps + step], flipped, kSteps + step));
  }
  return result;
#endif
}

}  // namespace floats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
