// `restore` for AVX-512, which can shift and permute lanes of 16 bits as freely as those of 32.
#if defined(WEIGHTMILL_DELTA_RESTORE_AVX512_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIGHTMILL_DELTA_RESTORE_AVX512_INL
#undef WEIGHTMILL_DELTA_RESTORE_AVX512_INL
#else
#define WEIGHTMILL_DELTA_RESTORE_AVX512_INL
#endif

#include <hwy/highway.h>

#include <array>

#include "transforms/delta/kernels.hpp"
#include "transforms/delta/lanes-inl.hpp"

#if HWY_TARGET == HWY_AVX3

HWY_BEFORE_NAMESPACE();
namespace delta::HWY_NAMESPACE {

template <class Lane>
using Vector = hn::Vec<hn::ScalableTag<Lane>>;

// Highway has no permutation of 16-bit lanes, and does not promise that a long shift leaves zero.

template <class Lane>
HWY_INLINE Vector<Lane> shift_right(Vector<Lane> lanes, Vector<Lane> counts) {
  return {sizeof(Lane) == 2 ? _mm512_srlv_epi16(lanes.raw, counts.raw)
                            : _mm512_maskz_srlv_epi32(0xFFFF, lanes.raw, counts.raw)};
}

/// The lanes at `indices`, except that the first `kZeroed` are zero.
template <class Lane, unsigned kZeroed = 0>
HWY_INLINE Vector<Lane> permute(Vector<Lane> lanes, Vector<Lane> indices) {
  constexpr std::uint32_t kKept = ~0U << kZeroed;
  return {sizeof(Lane) == 2
              ? _mm512_maskz_permutexvar_epi16(kKept, indices.raw, lanes.raw)
              : _mm512_maskz_permutexvar_epi32(kKept & 0xFFFF, indices.raw, lanes.raw)};
}

template <class Lane, unsigned kStride = 1>
HWY_INLINE Vector<Lane> running_sums(Vector<Lane> lanes) {
  if constexpr (kStride * sizeof(Lane) == sizeof(lanes)) {
    return lanes;
  } else {
    const auto before =
        hn::Iota(hn::ScalableTag<Lane>(), 0) - hn::Set(hn::ScalableTag<Lane>(), kStride);
    return running_sums<Lane, 2 * kStride>(lanes + permute<Lane, kStride>(lanes, before));
  }
}

/// 127 more than the place of each lane's top bit, or zero. Lanes may not exceed 2^23.
template <class Lane>
HWY_INLINE Vector<Lane> exponents_of(Vector<Lane> lanes) {
  const hn::ScalableTag<std::uint32_t> k32;
  const auto of = [&](Vector<std::uint32_t> numbers) HWY_ATTR {
    const auto whole = hn::BitCast(hn::ScalableTag<std::int32_t>(), numbers);
    return hn::BitCast(k32, hn::ConvertTo(hn::ScalableTag<float>(), whole));
  };
  if constexpr (sizeof(Lane) == 4) {
    return hn::ShiftRight<23>(of(lanes));
  } else {
    const auto pairs = hn::BitCast(k32, lanes);
    const auto tops = hn::ShiftRight<16>(of(pairs & hn::Set(k32, 0xFFFF))) |
                      (of(hn::ShiftRight<16>(pairs)) & hn::Set(k32, 0xFFFF0000));
    return hn::ShiftRight<7>(hn::BitCast(hn::ScalableTag<Lane>(), tops));
  }
}

/// Returns how many values it restored. Short loops are faster than one whose chain of dependencies
/// fills the scheduler.
template <class Value>
std::size_t restore_vectors(const Grid& grid, wm::Bytes symbols, const std::uint8_t* base,
                            const std::uint8_t* bits, std::size_t& position, std::uint8_t* values) {
  using Lane = std::conditional_t<sizeof(Value) == 4, std::uint32_t, std::uint16_t>;
  using Lanes = Vector<Lane>;
  constexpr hn::ScalableTag<Lane> kTag;
  constexpr std::size_t kLanes = sizeof(Lanes) / sizeof(Lane);
  constexpr unsigned kLaneBits = 8 * sizeof(Lane);
  // The remainders of a vector, and the bits before them in their first byte, must fit a vector.
  if (grid.format.longest_remainder() >= kLaneBits) return 0;

  const std::size_t count = symbols.size() / kLanes * kLanes;
  const auto all = [&](std::size_t number)
                       HWY_ATTR { return hn::Set(kTag, static_cast<Lane>(number)); };
  const Grid::Gap gap = grid.gap();
  const Lanes mantissa = all(grid.format.mantissa);
  const Lanes padding = all(grid.format.padding);
  const Lanes floor = all(grid.floor);
  const Lanes sign = all(1U << grid.format.sign_bit());
  const Lanes unit = all(1U << grid.format.mantissa);
  const Lanes top_start = all(grid.start_at(0));
  const Lanes gap_start = all(grid.start_at(0) + gap.start - grid.start_at(gap.bits));
  alignas(64) std::array<Lane, kGroup> partial;  // Steps, and then values less remainders.
  alignas(64) std::array<Lane, kGroup> signs;
  alignas(64) std::array<Lane, kGroup> lengths;
  alignas(64) std::array<Lane, kGroup> ends;
  std::size_t next = position;

  for (std::size_t first = 0; first < count; first += kGroup) {
    const std::size_t size = std::min(kGroup, count - first);
    for (std::size_t i = 0; i < size; i += kLanes) {
      const std::uint8_t* from = base + (first + i) * sizeof(Value);
      __builtin_prefetch(from + kPrefetch);
      const Lanes old = load_widened<Value>(kTag, from);
      const Lanes magnitude = hn::AndNot(sign, sizeof(Value) == 4 ? old >> padding : old);
      const Lanes exponent = hn::Min(hn::Max(magnitude >> mantissa, all(1)), floor);
      const Lanes old_steps =
          shift_right<Lane>(magnitude + unit - (exponent << mantissa), floor - exponent);
      const Lanes symbol = load_widened<std::uint8_t>(kTag, symbols.data() + first + i);
      const Lanes point = (old_steps ^ sign_of<Value>(old)) + (symbol - all(kNoMove));
      const Lanes negative = sign_of<Lane>(point);
      // A whole unit of steps has no remainder, and neither has an escaped value.
      hn::Store(hn::IfThenElse(symbol == all(kEscape), unit, point ^ negative), kTag, &partial[i]);
      hn::Store(negative & sign, kTag, &signs[i]);
    }

    for (std::size_t i = 0; i < size; i += kLanes) {
      __builtin_prefetch(values + (first + i) * sizeof(Value) + kPrefetch, 1);
      const Lanes steps = hn::Load(kTag, &partial[i]);
      // The gap's remainder is the longest, so this is right for zero steps too.
      const Lanes length =
          hn::Min(mantissa + all(127) - exponents_of<Lane>(hn::Min(steps, unit)), all(gap.bits));
      const Lanes start =
          hn::IfThenElse(steps == all(0), gap_start, top_start) + hn::Load(kTag, &signs[i]);
      hn::Store(start + (steps << length) - (length << mantissa), kTag, &partial[i]);
      hn::Store(length, kTag, &lengths[i]);
    }

    for (std::size_t i = 0; i < size; i += kLanes) {
      hn::Store(running_sums<Lane>(hn::Load(kTag, &lengths[i])), kTag, &ends[i]);
    }

    const auto big_endian = (hn::Iota(k8, 0) & hn::Set(k8, 15)) ^ hn::Set(k8, sizeof(Lane) - 1);
    for (std::size_t i = 0; i < size; i += kLanes) {
      __builtin_prefetch(bits + next / 8 + kPrefetch);
      const Lanes stream =
          hn::BitCast(kTag, hn::TableLookupBytes(hn::LoadU(k8, bits + next / 8), big_endian));
      const Lanes length = hn::Load(kTag, &lengths[i]);
      const Lanes offset = hn::Load(kTag, &ends[i]) - length + all(next % 8);
      next += ends[i + kLanes - 1];
      const Lanes word = hn::ShiftRight<top_bit(kLaneBits)>(offset);
      const Lanes skip = offset & all(kLaneBits - 1);
      const Lanes window =
          permute<Lane>(stream, word) << skip |
          shift_right<Lane>(permute<Lane>(stream, word + all(1)), all(kLaneBits) - skip);
      const Lanes value =
          hn::Load(kTag, &partial[i]) + shift_right<Lane>(window, all(kLaneBits) - length);
      store_narrowed<Value>(sizeof(Value) == 4 ? value << padding : value, kTag,
                            values + (first + i) * sizeof(Value));
    }
  }
  position = next;
  return count;
}

}  // namespace delta::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
#endif
