#include "codecs/packed-model/symbols.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/packed-model/symbols.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace packed::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

/// How many nibbles' slots end at or below `slot`.
HWY_INLINE std::size_t owner_of(const Ends& ends, std::uint32_t slot) {
  constexpr hn::CappedTag<std::int16_t, 16> kEnds;
  const auto slots = hn::Set(kEnds, static_cast<std::int16_t>(slot));
  std::size_t above = 0;
  for (std::size_t at = 0; at < 16; at += hn::Lanes(kEnds)) {
    const auto past = hn::VecFromMask(kEnds, hn::Gt(hn::Load(kEnds, &ends.of[at]), slots));
#if HWY_TARGET == HWY_SCALAR
    above -= hn::GetLane(past);
#else
    // Counting bytes spares Highway a packing.
    constexpr hn::Repartition<std::uint8_t, decltype(kEnds)> kBytes;
    above += hn::CountTrue(kBytes, hn::MaskFromVec(hn::BitCast(kBytes, past))) / 2;
#endif
  }
  return 16 - above;
}

const std::uint8_t* decode(Logits& logits, const std::uint16_t* classes, wm::Buffer nibbles,
                           States& states, const std::uint8_t* words) {
  const Ends* tables = logits.tables();
  for (std::size_t lane = 0; lane < nibbles.size(); ++lane) {
    const Ends& ends = tables[classes[lane]];
    if (HWY_UNLIKELY(ends.of.back() == 0)) logits.make_table(classes[lane]);
    std::uint32_t state = states[lane % kWays];
    const std::uint32_t slot = state % (1 << kSlotBits);
    const std::size_t nibble = owner_of(ends, slot);
    const std::uint32_t start = ends.start_of(nibble);
    state = (state >> kSlotBits) * (ends.of[nibble] - start) + slot - start;
    // Whether a word is due is as good as random, so no branch asks.
    std::uint16_t word = 0;
    std::memcpy(&word, words, sizeof word);
    const std::uint32_t due = state < kLowestState ? 1 : 0;
    states[lane % kWays] = state << (16 * due) | (word & (0 - due));
    words += sizeof word * due;
    nibbles[lane] = static_cast<std::uint8_t>(nibble);
  }
  return words;
}

}  // namespace packed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace packed {

HWY_EXPORT(decode);

const std::uint8_t* decode_nibbles(Logits& logits, const std::uint16_t* classes, wm::Buffer nibbles,
                                   States& states, const std::uint8_t* words) {
  return HWY_DYNAMIC_DISPATCH(decode)(logits, classes, nibbles, states, words);
}

std::uint8_t* encode_nibbles(Logits& logits, const std::uint16_t* classes, wm::Bytes nibbles,
                             States& states, std::uint8_t* words) {
  const Ends* tables = logits.tables();
  for (std::size_t lane = nibbles.size(); lane-- != 0;) {
    const Ends& ends = tables[classes[lane]];
    if (HWY_UNLIKELY(ends.of.back() == 0)) logits.make_table(classes[lane]);
    const std::uint32_t start = ends.start_of(nibbles[lane]);
    const std::uint32_t frequency = ends.of[nibbles[lane]] - start;
    std::uint32_t state = states[lane % kWays];
    const std::uint32_t due = state >> (32 - kSlotBits) >= frequency ? 1 : 0;
    std::memcpy(words - 2, &state, 2);
    words -= 2 * due;
    state >>= 16 * due;
    states[lane % kWays] = (state / frequency << kSlotBits) + state % frequency + start;
  }
  return words;
}

}  // namespace packed
#endif
