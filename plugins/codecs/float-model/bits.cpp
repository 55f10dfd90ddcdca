#include "codecs/float-model/bits.hpp"

#include <cassert>

#include "support/minifloat/minifloat.hpp"

#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(WEIGHTMILL_SIMD_TARGETS | HWY_AVX3))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/float-model/bits.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "codecs/float-model/merge-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace floats::HWY_NAMESPACE {

template <std::size_t kWidth>
void split_windowed(std::uint8_t window, const std::uint8_t* numbers, wm::Buffer leads,
                    Remainder<std::uint8_t> remainder, std::size_t first,
                    std::vector<std::uint32_t>& outside) {
  for (std::size_t at = 0; at < leads.size();) {
    // The loop is left to note exceptions, since a call inside it would empty the registers.
    auto inside = hn::FirstN(kBytes, 0);
    do {
      Vector low, high;
      prefetch_ahead(numbers + kWidth * at, kWidth * kLanes);
      prefetch_ahead(&leads[at]);
      prefetch_ahead(remainder.spare + at);
      if constexpr (kWidth == 4) {
        Vector byte0, byte1;
        hn::LoadInterleaved4(kBytes, numbers + 4 * at, byte0, byte1, low, high);
        store(byte0, remainder.low[0] + at);
        store(byte1, remainder.low[1] + at);
      } else {
        hn::LoadInterleaved2(kBytes, numbers + 2 * at, low, high);
      }
      const Vector height = hn::Sub(keep(high, kMagnitude), all(window));
      const Vector magnitude = blend(0xFF >> kLowBitsInSpare, slide<-kLowBitsInSpare>(low),
                                     slide<kLowBitsInLead>(height));
      inside = hn::Eq(keep(height, 0xFF ^ kHeightMask), all(0));
      store(blend(kSign, high, hn::IfThenElseZero(inside, magnitude)), &leads[at]);
      store(keep(slide<kSpareMantissaShift>(low), kSpareMantissa), remainder.spare + at);
      at += kLanes;
    } while (at < leads.size() && hn::AllTrue(kBytes, inside));
    add_positions(hn::Not(inside), first + at - kLanes, outside);
  }
}

void split(Number number, std::uint8_t window, const std::uint8_t* numbers, wm::Buffer leads,
           Remainder<std::uint8_t> remainder, std::size_t first,
           std::vector<std::uint32_t>& outside) {
  if (number == Number::kF32) {
    split_windowed<4>(window, numbers, leads, remainder, first, outside);
  } else if (number == Number::kBf16) {
    split_windowed<2>(window, numbers, leads, remainder, first, outside);
  } else if (number == Number::kF16) {
    for (std::size_t at = 0; at < leads.size(); at += kLanes) {
      Vector low, high;
      prefetch_ahead(numbers + 2 * at, 2 * kLanes);
      hn::LoadInterleaved2(kBytes, numbers + 2 * at, low, high);
      store(low, remainder.low[0] + at);
      store(high, &leads[at]);
    }
  } else {
    std::memcpy(leads.data(), numbers, leads.size());
  }
}

template <Number kNumber>
void merge_as(std::uint8_t window, wm::Bytes predictions, const std::uint8_t* residuals,
              Remainder<const std::uint8_t> remainder, std::uint8_t* numbers) {
  for (std::size_t at = 0; at < predictions.size(); at += kLanes) {
    const Vector lead = hn::Add(load(&predictions[at]), load(residuals + at));
    merge_vector<kNumber>(all(window), lead, remainder, at, numbers);
  }
}

void merge(Number number, std::uint8_t window, wm::Bytes predictions, const std::uint8_t* residuals,
           Remainder<const std::uint8_t> remainder, std::uint8_t* numbers) {
  constexpr std::array kByNumber{merge_as<Number::kE4M3>, merge_as<Number::kE4M3>,
                                 merge_as<Number::kF16>, merge_as<Number::kBf16>,
                                 merge_as<Number::kF32>};
  kByNumber[static_cast<std::size_t>(number)](window, predictions, residuals, remainder, numbers);
}

// Fields are packed a line at a time, however wide the vectors are.
constexpr hn::CappedTag<std::uint8_t, kLine> kLineBytes;
using Line = hn::Vec<decltype(kLineBytes)>;
constexpr std::size_t kLineLanes = hn::MaxLanes(kLineBytes);

/// Moves a part of the spare byte to the lowest bits. The code's bits lie around the byte's ends,
/// so a rotation joins them. Both directions leave any values in the other bits.
template <Field kField>
HWY_INLINE Line field_of(Line spare) {
  if constexpr (kField == Field::kMantissa) return hn::ShiftRight<kSpareMantissaShift>(spare);
  return hn::Or(hn::Add(spare, spare), hn::ShiftRight<7>(spare));
}

template <Field kField>
HWY_INLINE Line spare_of(Line field) {
  if constexpr (kField == Field::kMantissa) return hn::ShiftLeft<kSpareMantissaShift>(field);
  return hn::Or(hn::ShiftLeft<7>(field), hn::ShiftRight<1>(field));
}

// A group is eight lines of 32 bytes. The fields of a column, end to end, fill as many lines as a
// field has bits, so nothing moves between lanes. With three bits from each of the lines a to h:
//
//     packed line 0   cc bbb aaa
//     packed line 1   f eee ddd c
//     packed line 2   hhh ggg ff
template <Field kField>
void pack_field(wm::Bytes spare, std::uint8_t* packed) {
  constexpr int kBits = static_cast<int>(kField);
  for (std::size_t group = 0; group < spare.size(); group += kGroup, packed += kBits * kLine) {
    for (std::size_t column = 0; column < kLine; column += kLineLanes) {
      Line pending = hn::Zero(kLineBytes);
#pragma GCC unroll 8
      for (int line = 0; line < 8; ++line) {
        const Line byte = hn::LoadU(kLineBytes, &spare[group + line * kLine + column]);
        const Line field = hn::And(field_of<kField>(byte), hn::Set(kLineBytes, (1 << kBits) - 1));
        const int bit = line * kBits % 8;
        pending = hn::Or(pending, hn::ShiftLeftSame(field, bit));
        if (bit + kBits < 8) continue;
        hn::StoreU(pending, kLineBytes, packed + line * kBits / 8 * kLine + column);
        pending = hn::ShiftRightSame(field, 8 - bit);
      }
    }
  }
}

template <Field kField>
void unpack_field(const std::uint8_t* packed, wm::Buffer spare) {
  constexpr int kBits = static_cast<int>(kField);
  for (std::size_t group = 0; group < spare.size(); group += kGroup, packed += kBits * kLine) {
    prefetch_ahead(packed, kBits * kLine);
    for (std::size_t column = 0; column < kLine; column += kLineLanes) {
#pragma GCC unroll 8
      for (int line = 0; line < 8; ++line) {
        const std::uint8_t* from = packed + line * kBits / 8 * kLine + column;
        const int bit = line * kBits % 8;
        Line field = hn::ShiftRightSame(hn::LoadU(kLineBytes, from), bit);
        if (bit + kBits > 8)
          field = hn::Or(field, hn::ShiftLeftSame(hn::LoadU(kLineBytes, from + kLine), 8 - bit));
        hn::StoreU(spare_of<kField>(field), kLineBytes, &spare[group + line * kLine + column]);
      }
    }
  }
}

void pack(Field field, wm::Bytes spare, std::uint8_t* packed) {
  (field == Field::kCode ? pack_field<Field::kCode> : pack_field<Field::kMantissa>)(spare, packed);
}

void unpack(Field field, const std::uint8_t* packed, wm::Buffer spare) {
  (field == Field::kCode ? unpack_field<Field::kCode> : unpack_field<Field::kMantissa>)(packed,
                                                                                        spare);
}

template <Number kNumber>
using Word = std::conditional_t<kNumber == Number::kF32, std::uint32_t, std::uint16_t>;

/// Exact wherever the other type has the value, so no rounding mode can change a decoder's result.
template <Number kFrom, Number kTo>
HWY_INLINE Word<kTo> convert(Word<kFrom> word) {
  std::uint32_t bits = word;
  if constexpr (kFrom == Number::kBf16) bits <<= 16;
  if constexpr (kFrom == Number::kF16) bits = minifloat::bits_of(minifloat::from_f16(word));
  if constexpr (kTo == Number::kBf16) bits >>= 16;
  if constexpr (kTo == Number::kF16) bits = minifloat::to_f16(minifloat::float_of(bits));
  return static_cast<Word<kTo>>(bits);
}

// The compiler vectorises this loop for each target.
template <Number kFrom, Number kTo, bool kCheck>
bool convert_all(const std::uint8_t* HWY_RESTRICT in, std::size_t count,
                 std::uint8_t* HWY_RESTRICT out) {
  Word<kFrom> lost = 0;
  for (std::size_t at = 0; at < count; ++at) {
    Word<kFrom> word;
    std::memcpy(&word, in + at * sizeof(word), sizeof(word));
    const Word<kTo> converted = convert<kFrom, kTo>(word);
    std::memcpy(out + at * sizeof(converted), &converted, sizeof(converted));
    if constexpr (kCheck) lost |= static_cast<Word<kFrom>>(word ^ convert<kTo, kFrom>(converted));
  }
  return lost == 0;
}

bool narrow(Number from, Number to, const std::uint8_t* in, std::size_t count, std::uint8_t* out) {
  if (from == Number::kF16) return convert_all<Number::kF16, Number::kBf16, true>(in, count, out);
  if (to == Number::kF16) return convert_all<Number::kF32, Number::kF16, true>(in, count, out);
  return convert_all<Number::kF32, Number::kBf16, true>(in, count, out);
}

void widen(Number from, Number to, const std::uint8_t* in, std::size_t count, std::uint8_t* out) {
  if (to == Number::kF16) {
    convert_all<Number::kBf16, Number::kF16, false>(in, count, out);
  } else if (from == Number::kF16) {
    convert_all<Number::kF16, Number::kF32, false>(in, count, out);
  } else {
    convert_all<Number::kBf16, Number::kF32, false>(in, count, out);
  }
}

}  // namespace floats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace floats {

HWY_EXPORT(split);
HWY_EXPORT(merge);
HWY_EXPORT(pack);
HWY_EXPORT(unpack);
HWY_EXPORT(narrow);
HWY_EXPORT(widen);

void split(Number number, std::uint8_t window, const std::uint8_t* numbers, wm::Buffer leads,
           Remainder<std::uint8_t> remainder, std::size_t first,
           std::vector<std::uint32_t>& outside) {
  assert(leads.size() % kGroup == 0 && window <= 128 - kWindowPairs);
  HWY_DYNAMIC_DISPATCH(split)(number, window, numbers, leads, remainder, first, outside);
}
void merge(Number number, std::uint8_t window, wm::Bytes predictions, const std::uint8_t* residuals,
           Remainder<const std::uint8_t> remainder, std::uint8_t* numbers) {
  assert(predictions.size() % kGroup == 0);
  HWY_DYNAMIC_DISPATCH(merge)(number, window, predictions, residuals, remainder, numbers);
}
void pack(Field field, wm::Bytes spare, std::uint8_t* packed) {
  assert(spare.size() % kGroup == 0);
  HWY_DYNAMIC_DISPATCH(pack)(field, spare, packed);
}
void unpack(Field field, const std::uint8_t* packed, wm::Buffer spare) {
  assert(spare.size() % kGroup == 0);
  HWY_DYNAMIC_DISPATCH(unpack)(field, packed, spare);
}
bool narrow(Number from, Number to, const std::uint8_t* in, std::size_t count, std::uint8_t* out) {
  assert(can_widen(to, from));
  return HWY_DYNAMIC_DISPATCH(narrow)(from, to, in, count, out);
}
void widen(Number from, Number to, const std::uint8_t* in, std::size_t count, std::uint8_t* out) {
  assert(can_widen(from, to));
  HWY_DYNAMIC_DISPATCH(widen)(from, to, in, count, out);
}

}  // namespace floats
#endif
