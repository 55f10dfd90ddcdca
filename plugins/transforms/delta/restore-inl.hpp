// `restore` in vectors of 128 and 256 bits, compiled once for each target. kernels.cpp has the
// plain form.
#if defined(WEIGHTMILL_DELTA_RESTORE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIGHTMILL_DELTA_RESTORE_INL
#undef WEIGHTMILL_DELTA_RESTORE_INL
#else
#define WEIGHTMILL_DELTA_RESTORE_INL
#endif

#include <hwy/highway.h>

#include <array>

#include "transforms/delta/kernels.hpp"
#include "transforms/delta/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace delta::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

template <class Value>
std::size_t restore_vectors(const Grid&, wm::Bytes, const std::uint8_t*, const std::uint8_t*,
                            std::size_t&, std::uint8_t*) {
  return 0;
}

#elif HWY_TARGET != HWY_AVX3

constexpr hn::ScalableTag<std::uint16_t> k16;
constexpr hn::ScalableTag<std::uint32_t> k32;
using Vector16 = hn::Vec<decltype(k16)>;
using Vector32 = hn::Vec<decltype(k32)>;

constexpr std::uint32_t kNarrowMantissa = 7;

/// Byte shuffles stay within blocks of 16 bytes, of which a vector has one or two. The remainders
/// of a block's lanes always fit one block of the stream.
using Block = std::array<std::uint8_t, 16>;
constexpr bool kTwoBlocks = sizeof(Vector16) == 32;

template <class Tag>
hn::Vec<Tag> load_blocks(Tag tag, const std::uint8_t* first,
                         [[maybe_unused]] const std::uint8_t* second) {
  const hn::Full128<std::uint8_t> block;
#if HWY_TARGET == HWY_AVX2
  return hn::BitCast(tag, hn::Combine(k8, hn::LoadU(block, second), hn::LoadU(block, first)));
#else
  return hn::BitCast(tag, hn::LoadU(block, first));
#endif
}

/// Blocks whose lanes all hold one place within a byte or, in the bytes of 16 bits, two of them.
template <class Lane, std::size_t kCount>
alignas(16) constexpr auto kPlaces = [] {
  std::array<Block, kCount> blocks{};
  for (std::size_t i = 0; i < kCount; ++i) {
    for (std::size_t byte = 0; byte < 16; byte += sizeof(Lane)) {
      blocks[i][byte] = static_cast<std::uint8_t>(i % 8);
      blocks[i][byte + 1] = static_cast<std::uint8_t>(i / 8);
    }
  }
  return blocks;
}();

// Both kernels run short loops over the values, which is faster than one loop whose chain of
// dependencies fills the scheduler. They return how many values they restored.

/// Any format, in lanes of 32 bits. It takes one group, so as to leave the cache to the tables.
template <class Value>
std::size_t restore_wide(const Grid& grid, wm::Bytes symbols, const std::uint8_t* base,
                         const std::uint8_t* bits, std::size_t& position, std::uint8_t* values) {
  constexpr std::size_t kLanes = sizeof(Vector32) / 4;
  const std::size_t count = symbols.size() / kLanes * kLanes;
  const auto all = [](std::uint32_t number) HWY_ATTR { return hn::Set(k32, number); };
  const auto mantissa = static_cast<int>(grid.format.mantissa);
  const auto padding = static_cast<int>(sizeof(Value) == 4 ? grid.format.padding : 0);
  const Vector32 floor = all(grid.floor);
  const Vector32 sign = all(1U << grid.format.sign_bit());
  alignas(32) std::array<std::uint32_t, kGroup>
      partial;  // Points, and then values less remainders.
  alignas(32) std::array<std::uint32_t, kGroup> lengths;
  alignas(32) std::array<std::uint32_t, kGroup> ends;

  for (std::size_t i = 0; i < count; i += kLanes) {
    const Vector32 old = load_widened<Value>(k32, base + i * sizeof(Value));
    const Vector32 magnitude =
        hn::AndNot(sign, padding == 0 ? old : hn::ShiftRightSame(old, padding));
    const Vector32 exponent =
        hn::Min(hn::Max(hn::ShiftRightSame(magnitude, mantissa), all(1)), floor);
    const Vector32 steps = (magnitude - hn::ShiftLeftSame(exponent - all(1), mantissa)) >>
                           hn::Min(floor - exponent, all(31));
    hn::Store((steps ^ sign_of<Value>(old)) - all(kNoMove), k32, &partial[i]);
  }

  const Grid::Gap gap = grid.gap();
  const Vector32 top_start = all(grid.start_at(0));
  const Vector32 gap_addend = all(gap.start - grid.start_at(gap.bits));
  for (std::size_t i = 0; i < count; i += kLanes) {
    // This loop is the longest, so memory has the most time to answer here.
    __builtin_prefetch(base + i * sizeof(Value) + kPrefetch);
    __builtin_prefetch(values + i * sizeof(Value), 1);
    const Vector32 symbol = load_widened<std::uint8_t>(k32, symbols.data() + i);
    const Vector32 point = hn::Load(k32, &partial[i]) + symbol;
    const Vector32 negative = sign_of<std::uint32_t>(point);
    // The furthest point has no remainder, and neither has an escaped value.
    const Vector32 steps = (point ^ negative) | hn::VecFromMask(k32, symbol == all(kEscape));
    // The conversion only finds the top bit: it is exact, as its input is at most 2^23.
    const auto capped =
        hn::BitCast(hn::ScalableTag<std::int32_t>(), hn::Min(steps, all(1U << mantissa)));
    const Vector32 top =
        hn::ShiftRight<23>(hn::BitCast(k32, hn::ConvertTo(hn::ScalableTag<float>(), capped)));
    // The gap's remainder is the longest, so this is right for zero steps too.
    const Vector32 length = hn::Min(all(mantissa + 127) - top, all(gap.bits));
    const Vector32 addend =
        top_start + hn::IfThenElseZero(steps == all(0), gap_addend) + (negative & sign);
    hn::Store(addend + (steps << length) - hn::ShiftLeftSame(length, mantissa), k32, &partial[i]);
    hn::Store(length, k32, &lengths[i]);
  }

  for (std::size_t i = 0; i < count; i += kLanes) {
    Vector32 end = hn::Load(k32, &lengths[i]);
    end += hn::ShiftLeftLanes<1>(end);
    hn::Store(end + hn::ShiftLeftLanes<2>(end), k32, &ends[i]);
  }

  alignas(16) static constexpr Block kSpread{0, 0, 0, 0, 4, 4, 4, 4, 8, 8, 8, 8, 12, 12, 12, 12};
  const Vector32 spread = hn::BitCast(k32, hn::LoadDup128(k8, kSpread.data()));
  std::size_t next = position;
  for (std::size_t i = 0; i < count; i += kLanes) {
    const std::size_t first = next;
    const std::size_t second = first + ends[i + 3];
    next = kTwoBlocks ? second + ends[i + kLanes - 1] : second;
    __builtin_prefetch(bits + first / 8 + kPrefetch);
    constexpr auto& kPlace = kPlaces<std::uint32_t, 8>;
    const Vector32 length = hn::Load(k32, &lengths[i]);
    const Vector32 offset = load_blocks(k32, kPlace[first % 8].data(), kPlace[second % 8].data()) +
                            hn::Load(k32, &ends[i]) - length;
    const Vector32 bytes = hn::TableLookupBytes(hn::ShiftRight<3>(offset), spread) + all(0x10203);
    const Vector32 stream = load_blocks(k32, bits + first / 8, bits + second / 8);
    const Vector32 window = hn::TableLookupBytes(stream, bytes) << (offset & all(7));
    const Vector32 value =
        hn::Load(k32, &partial[i]) + (hn::ShiftRight<1>(window) >> (all(31) - length));
    store_narrowed<Value>(padding == 0 ? value : hn::ShiftLeftSame(value, padding), k32,
                          values + i * sizeof(Value));
  }
  position = next;
  return count;
}

/// BF16 and FP8, in lanes of 16 bits. x86 cannot shift each of those by a count of its own, so they
/// are multiplied by powers of two from tables. Lengths and offsets fit a byte, so those of two
/// vectors share one: the first's in the low bytes and the second's in the high.
template <class Value>
std::size_t restore_narrow(const Grid& grid, wm::Bytes symbols, const std::uint8_t* base,
                           const std::uint8_t* bits, std::size_t& position, std::uint8_t* values) {
  constexpr std::size_t kLanes = sizeof(Vector16) / 2;
  const std::size_t count = symbols.size() / (2 * kLanes) * (2 * kLanes);
  const auto all = [](std::uint32_t number)
                       HWY_ATTR { return hn::Set(k16, static_cast<std::uint16_t>(number)); };
  const auto bytes = [](Vector16 lanes) HWY_ATTR { return hn::BitCast(k8, lanes); };
  const auto words = [](hn::Vec<decltype(k8)> lanes) HWY_ATTR { return hn::BitCast(k16, lanes); };
  const auto table = [](const Block& block) HWY_ATTR { return hn::LoadDup128(k8, block.data()); };
  const std::uint32_t mantissa = sizeof(Value) == 2 ? kNarrowMantissa : grid.format.mantissa;
  const Grid::Gap gap = grid.gap();
  const Vector16 sign = all(1U << (8 * sizeof(Value) - 1));
  alignas(32) std::array<std::uint16_t, kRun> all_steps;
  alignas(32) std::array<std::uint16_t, kRun> addends;
  alignas(32) std::array<std::uint16_t, kRun / 2> lengths;
  alignas(32) std::array<std::uint16_t, kRun / 2> ends;

  alignas(16) static constexpr std::array<std::uint8_t, 24> kFalling{128, 64, 32, 16, 8, 4, 2, 1};
  const auto falling = load_blocks(k8, &kFalling[7 - mantissa], &kFalling[7 - mantissa]);
  const std::uint32_t top_start = grid.start_at(0);
  const Vector16 gap_addend = all(gap.start - grid.start_at(gap.bits));
  for (std::size_t i = 0; i < count; i += kLanes) {
    __builtin_prefetch(base + i * sizeof(Value) + kPrefetch);
    const Vector16 old = load_widened<Value>(k16, base + i * sizeof(Value));
    // With the exponent alone in the high byte, saturating bytes do the clamping.
    const Vector16 raised = sizeof(Value) == 2 ? old + old
                                               : hn::ShiftLeftSame(hn::AndNot(sign, old),
                                                                   8 - static_cast<int>(mantissa));
    const auto below =
        hn::SaturatedSub(bytes(all(grid.floor << 8)), hn::Max(bytes(raised), bytes(all(0x100))));
    const Vector16 scale =
        words(hn::TableLookupBytes(falling, hn::Min(below | bytes(all(8)), bytes(all(0x808)))));
    const Vector16 old_steps =
        hn::MulHigh(raised + words(below) - all((grid.floor - 1) << 8), scale);

    const Vector16 symbol = load_widened<std::uint8_t>(k16, symbols.data() + i);
    const Vector16 point = (old_steps ^ sign_of<Value>(old)) + symbol - all(kNoMove);
    const Vector16 negative = sign_of<std::uint16_t>(point);
    // The furthest point has no remainder, and neither has an escaped value.
    const Vector16 steps = (point ^ negative) | hn::VecFromMask(k16, symbol == all(kEscape));
    hn::Store(steps, k16, &all_steps[i]);
    hn::Store(hn::IfThenElseZero(steps == all(0), gap_addend) + (negative & sign), k16,
              &addends[i]);
  }

  // A byte of steps has the lesser of the lengths that its halves call for. A half that is zero
  // calls for the gap's, which is the longest.
  alignas(16) static constexpr Block kHighZeros{0, 3, 2, 2, 1, 1, 1, 1};
  alignas(16) static constexpr Block kLowZeros{0, 7, 6, 6, 5, 5, 5, 5, 4, 4, 4, 4, 4, 4, 4, 4};
  alignas(16) static constexpr Block kFirstByte{255};
  const auto lengths_by = [&](const Block& zeros) HWY_ATTR {
    const auto length = hn::SaturatedSub(table(zeros), bytes(all((7 - mantissa) * 0x101)));
    return hn::IfThenElse(table(kFirstByte) == bytes(all(0)),
                          hn::Min(length, bytes(all((grid.floor - 1) * 0x101))),
                          bytes(all(gap.bits)));
  };
  const auto by_high = lengths_by(kHighZeros);
  const auto by_low = lengths_by(kLowZeros);
  for (std::size_t i = 0; i < count; i += 2 * kLanes) {
    const Vector16 steps =
        hn::Min(hn::Load(k16, &all_steps[i]), all(255)) |
        hn::ShiftLeft<8>(hn::Min(hn::Load(k16, &all_steps[i + kLanes]), all(255)));
    const Vector16 length =
        words(hn::Min(hn::TableLookupBytes(by_high, bytes(hn::ShiftRight<4>(steps) & all(0xF0F))),
                      hn::TableLookupBytes(by_low, bytes(steps & all(0xF0F)))));
    Vector16 end = length + hn::ShiftLeftLanes<1>(length);
    end += hn::ShiftLeftLanes<2>(end);
    end += hn::ShiftLeftLanes<4>(end);
    hn::Store(length, k16, &lengths[i / 2]);
    hn::Store(end, k16, &ends[i / 2]);
  }

  alignas(16) static constexpr Block kRising{1, 2, 4, 8, 16, 32, 64, 128};
  alignas(16) static constexpr Block kLowBytes{0, 0, 2,  2,  4,  4,  6,  6,
                                               8, 8, 10, 10, 12, 12, 14, 14};
  std::size_t next = position;
  for (std::size_t i = 0; i < count; i += 2 * kLanes) {
    std::array<std::array<std::size_t, 2>, 2> starts;  // By vector and block.
    for (std::size_t half = 0; half < 2; ++half) {
      const auto* totals = reinterpret_cast<const std::uint8_t*>(&ends[i / 2]) + half;
      starts[half] = {next, next + totals[14]};
      next = starts[half][1] + (kTwoBlocks ? totals[2 * kLanes - 2] : 0);
    }
    const auto places = [&](std::size_t block) {
      return kPlaces<std::uint16_t, 64>[starts[0][block] % 8 + starts[1][block] % 8 * 8].data();
    };
    const Vector16 length = hn::Load(k16, &lengths[i / 2]);
    const Vector16 offset =
        load_blocks(k16, places(0), places(1)) + hn::Load(k16, &ends[i / 2]) - length;
    const Vector16 first_byte = hn::ShiftRight<3>(offset) & all(0xF0F);
    const Vector16 skip = hn::TableLookupBytes(table(kRising), offset & all(0x707));

    for (std::size_t half = 0; half < 2; ++half) {
      const std::size_t at = i + half * kLanes;
      const auto once = [&](Vector16 pair) HWY_ATTR {
        return half == 0 ? pair & all(255) : hn::ShiftRight<8>(pair);
      };
      const auto twice = [&](Vector16 pair) HWY_ATTR {
        return hn::TableLookupBytes(pair, words(table(kLowBytes)) + all(half == 0 ? 0 : 0x101));
      };
      const auto stream = load_blocks(k8, bits + starts[half][0] / 8, bits + starts[half][1] / 8);
      const Vector16 window = hn::TableLookupBytes(stream, twice(first_byte) + all(1)) * once(skip);
      const Vector16 scale = hn::TableLookupBytes(table(kRising), twice(length) ^ all(0x800));
      const Vector16 start =
          all(top_start) - hn::ShiftLeftSame(once(length), static_cast<int>(mantissa));
      const Vector16 value = start + hn::Load(k16, &addends[at]) +
                             hn::Load(k16, &all_steps[at]) * scale + hn::MulHigh(window, scale);
      store_narrowed<Value>(value, k16, values + at * sizeof(Value));
    }
  }
  position = next;
  return count;
}

template <class Value>
std::size_t restore_vectors(const Grid& grid, wm::Bytes symbols, const std::uint8_t* base,
                            const std::uint8_t* bits, std::size_t& position, std::uint8_t* values) {
  if constexpr (sizeof(Value) <= 2) {
    if (grid.format.mantissa <= kNarrowMantissa) {
      return restore_narrow<Value>(grid, symbols, base, bits, position, values);
    }
  }
  std::size_t done = 0;
  if constexpr (sizeof(Value) >= 2) {
    for (std::size_t i = 0; i < symbols.size(); i += kGroup) {
      const wm::Bytes group = symbols.subspan(i, std::min(kGroup, symbols.size() - i));
      done += restore_wide<Value>(grid, group, base + i * sizeof(Value), bits, position,
                                  values + i * sizeof(Value));
    }
  }
  return done;
}

#endif

}  // namespace delta::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
