#include "codecs/quant-model/classes.hpp"

#include <cassert>
#include <numeric>

#include "support/float-types/float_types.hpp"

#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(WEIGHTMILL_SIMD_TARGETS | HWY_AVX3))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/quant-model/classes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// Every loop here runs over whole vectors, into the slack that follows each plane.
HWY_BEFORE_NAMESPACE();
namespace quant::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<std::int16_t, kSlack> kNumbers;
constexpr hn::CappedTag<std::int32_t, 16> kWide;
constexpr hn::Rebind<std::int16_t, decltype(kWide)> kNarrow;
/// No more than a sub-block has weights, and than a block has sub-blocks.
constexpr hn::CappedTag<std::int16_t, 16> kWeights;
constexpr hn::CappedTag<std::int16_t, 8> kSubs;
using Numbers = hn::Vec<decltype(kNumbers)>;
using Wide = hn::Vec<decltype(kWide)>;
using float_types::kF16;
using float_types::kF32;

/// The buckets of `predict_mins`, which the wire format fixes: two octaves, in eighths.
constexpr Axis kMinBuckets{.origin = 48, .shift = 2, .count = 16};

template <class Tag = decltype(kNumbers)>
HWY_INLINE hn::Vec<Tag> splat(int number, Tag tag = {}) {
  return hn::Set(tag, static_cast<std::int16_t>(number));
}

template <class Byte, class Tag>
HWY_INLINE hn::Vec<Tag> load_as(Tag tag, const std::uint8_t* bytes) {
  return hn::PromoteTo(tag,
                       hn::LoadU(hn::Rebind<Byte, Tag>(), reinterpret_cast<const Byte*>(bytes)));
}

template <class Vector>
HWY_INLINE void store_bytes(Vector numbers, std::uint8_t* bytes) {
  constexpr hn::Rebind<std::uint8_t, hn::DFromV<Vector>> kBytes;
  hn::StoreU(hn::DemoteTo(kBytes, numbers), kBytes, bytes);
}

/// The position of the highest bit, then the five bits below it; 0 for 0. Conversion to float is
/// exact for these numbers and serves only to find that bit.
HWY_INLINE Wide log_of(Wide numbers) {
  const auto floats =
      hn::ConvertTo(hn::RebindToFloat<decltype(kWide)>(), hn::Max(numbers, hn::Set(kWide, 1)));
  return hn::Sub(hn::ShiftRight<kF32.mantissa_bits - kOctaveBits>(hn::BitCast(kWide, floats)),
                 hn::Set(kWide, kF32.bias * kOctave));
}

HWY_INLINE Wide log_of_bytes(const std::uint8_t* bytes) {
  return log_of(hn::Abs(load_as<std::int8_t>(kWide, bytes)));
}

/// Writes the logarithms of F16 magnitudes in units of 2^-24, or of E8M0 if `low` is empty.
void log_of_scales(wm::Bytes high, wm::Bytes low, std::int16_t* logs) {
  // A normal F16 is its own logarithm, but for an offset: its least, of exponent 1, is 2^10 units.
  constexpr int kLeastNormal = 1 << kF16.mantissa_bits;
  constexpr int kNormalOffset = (kF16.mantissa_bits - 1) * kOctave;
  for (std::size_t at = 0; at < high.size(); at += hn::Lanes(kWide)) {
    const Wide top = load_as<std::uint8_t>(kWide, &high[at]);
    Wide log = hn::ShiftLeft<kOctaveBits>(top);
    if (!low.empty()) {
      const Wide size = hn::Or(hn::ShiftLeft<8>(hn::And(top, hn::Set(kWide, kSignBit - 1))),
                               load_as<std::uint8_t>(kWide, &low[at]));
      const Wide normal = hn::Add(hn::ShiftRight<kF16.mantissa_bits - kOctaveBits>(size),
                                  hn::Set(kWide, kNormalOffset));
      log = hn::IfThenElse(hn::Lt(size, hn::Set(kWide, kLeastNormal)), log_of(size), normal);
    }
    hn::StoreU(hn::DemoteTo(kNarrow, log), kNarrow, logs + at);
  }
}

/// Repeats the number of each block for its sub-blocks, in place.
void spread_over_sub_blocks(const Shape& shape, std::int16_t* numbers) {
  const std::size_t subs = shape.layout.sub_blocks();
  for (std::size_t block = subs == 1 ? 0 : shape.blocks; block-- != 0;) {
    const auto copies = hn::Set(kSubs, numbers[block]);
    for (std::size_t at = 0; at < subs; at += hn::Lanes(kSubs)) {
      hn::StoreU(copies, kSubs, numbers + block * subs + at);
    }
  }
}

void add_logs(wm::Bytes factors, std::int16_t* logs) {
  for (std::size_t at = 0; at < factors.size(); at += hn::Lanes(kWide)) {
    const auto added = hn::DemoteTo(kNarrow, log_of_bytes(&factors[at]));
    hn::StoreU(hn::Add(hn::LoadU(kNarrow, logs + at), added), kNarrow, logs + at);
  }
}

/// Steps are not negative. Rows are short as a rule, and 32 bits then add and divide much faster.
HWY_INLINE int mean_of(const std::int16_t* steps, std::size_t count) {
  constexpr std::size_t kMostInShortSum = 1 << 16;
  if (count > kMostInShortSum) {
    return static_cast<int>(std::accumulate(steps, steps + count, std::uint64_t{0}) / count);
  }
  Wide sums = hn::Zero(kWide);
  std::size_t at = 0;
  for (; at + hn::Lanes(kWide) < count; at += hn::Lanes(kWide)) {
    sums = hn::Add(sums, hn::PromoteTo(kWide, hn::LoadU(kNarrow, steps + at)));
  }
  const Wide last = hn::PromoteTo(kWide, hn::LoadU(kNarrow, steps + at));
  sums = hn::Add(sums, hn::IfThenElseZero(hn::FirstN(kWide, count - at), last));
  return hn::GetLane(hn::SumOfLanes(kWide, sums)) / static_cast<int>(count);
}

void keep_bits(wm::Bytes plane, std::uint8_t mask, std::uint8_t* kept) {
  constexpr hn::CappedTag<std::uint8_t, kSlack> kBytes;
  for (std::size_t at = 0; at < plane.size(); at += hn::Lanes(kBytes)) {
    hn::StoreU(hn::And(hn::LoadU(kBytes, &plane[at]), hn::Set(kBytes, mask)), kBytes, kept + at);
  }
}

void find_steps(SubBlocks& subs, const Scales& scales) {
  const Shape shape = subs.shape;
  const std::size_t count = shape.sub_blocks();
  std::int16_t* steps = subs.steps.data();
  log_of_scales(scales.scale_high, scales.scale_low, steps);
  spread_over_sub_blocks(shape, steps);
  add_logs(scales.sub_scales, steps);

  const std::size_t row = shape.row_sub_blocks();
  std::int16_t* levels = subs.levels.data();
  for (std::size_t first = 0; first < count; first += row) {
    const Numbers mean = splat(mean_of(steps + first, row));
    for (std::size_t at = first; at < first + row; at += hn::Lanes(kNumbers)) {
      hn::StoreU(hn::Sub(hn::LoadU(kNumbers, steps + at), mean), kNumbers, levels + at);
    }
  }

  if (!shape.layout.has_min()) return;
  std::int16_t* centres = subs.centres.data();
  log_of_scales(scales.min_high, scales.min_low, centres);
  spread_over_sub_blocks(shape, centres);
  // A centre is the min over the step, in 32nds (five octaves) of a nibble's step.
  const Numbers unit = splat((5 - static_cast<int>(shape.layout.raw_bits())) * kOctave);
  for (std::size_t at = 0; at < count; at += hn::Lanes(kNumbers)) {
    const Numbers min = hn::Add(hn::LoadU(kNumbers, centres + at), unit);
    hn::StoreU(hn::Sub(min, hn::LoadU(kNumbers, steps + at)), kNumbers, centres + at);
  }
}

template <class Vector>
HWY_INLINE Vector bucket(Vector values, Axis axis) {
  constexpr hn::DFromV<Vector> kTag;
  const Vector index = hn::ShiftRightSame(hn::Sub(values, splat(axis.origin, kTag)), axis.shift);
  return hn::Clamp(index, splat(0, kTag), splat(axis.count - 1, kTag));
}

void predict_mins(std::span<const std::int16_t> centres, std::uint8_t* buckets) {
  for (std::size_t at = 0; at < centres.size(); at += hn::Lanes(kNumbers)) {
    store_bytes(bucket(hn::LoadU(kNumbers, &centres[at]), kMinBuckets), buckets + at);
  }
}

template <class Vector>
HWY_INLINE Vector class_of(const Classifier& classifier, Vector centres, Vector levels) {
  const Vector first = hn::Mul(bucket(centres, classifier.centre),
                               splat(classifier.level.count, hn::DFromV<Vector>()));
  return hn::Add(first, bucket(levels, classifier.level));
}

void classify_sub_blocks(const SubBlocks& subs, Classifier classifier, Piece piece,
                         std::uint8_t* classes) {
  const std::int16_t* levels = &subs.levels[piece.first_sub];
  const std::int16_t* centres = subs.centres.empty() ? nullptr : &subs.centres[piece.first_sub];
  for (std::size_t at = 0; at < piece.subs; at += hn::Lanes(kNumbers)) {
    const Numbers centre = centres == nullptr ? splat(0) : hn::LoadU(kNumbers, centres + at);
    store_bytes(class_of(classifier, centre, hn::LoadU(kNumbers, levels + at)), classes + at);
  }
}

void classify_weights(SubBlocks subs, Classifier classifier, Scales scales, Piece piece,
                      std::uint8_t* classes) {
  const Columns columns = classifier.columns;
  const std::size_t sub_weights = subs.shape.layout.sub_weights;
  std::size_t column = piece.first_sub * sub_weights % columns.means.size();
  for (std::size_t sub = piece.first_sub; sub < piece.first_sub + piece.subs; ++sub) {
    // The high half of (mean << 8) x (4 x gain) is the format's mean x gain >> 6.
    const int size = 4 * power(columns.mean_unit - subs.steps[sub]);
    const auto gain = splat(subs.reversed(scales, sub) ? -size : size, kWeights);
    const auto centre = splat(subs.centre(sub), kWeights);
    const auto level = splat(subs.levels[sub], kWeights);
    for (std::size_t at = 0; at < sub_weights; at += hn::Lanes(kWeights)) {
      const auto means =
          hn::ShiftLeft<8>(load_as<std::int8_t>(kWeights, &columns.means[column + at]));
      const auto spreads =
          hn::ShiftLeft<2>(load_as<std::int8_t>(kWeights, &columns.spreads[column + at]));
      store_bytes(
          class_of(classifier, hn::Add(centre, hn::MulHigh(means, gain)), hn::Sub(level, spreads)),
          classes + at);
    }
    classes += sub_weights;
    column += sub_weights;
    if (column == columns.means.size()) column = 0;
  }
}

}  // namespace quant::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quant {

HWY_EXPORT(keep_bits);
HWY_EXPORT(find_steps);
HWY_EXPORT(predict_mins);
HWY_EXPORT(add_logs);
HWY_EXPORT(classify_sub_blocks);
HWY_EXPORT(classify_weights);

void keep_bits(wm::Bytes plane, std::uint8_t mask, wm::Buffer kept) {
  HWY_DYNAMIC_DISPATCH(keep_bits)(plane, mask, kept.data());
}

SubBlocks::SubBlocks(const Shape& chunk, const Scratch& scratch)
    : shape(chunk),
      steps(allocate<std::int16_t>(scratch, shape.sub_blocks())),
      levels(allocate<std::int16_t>(scratch, shape.sub_blocks())),
      centres(allocate<std::int16_t>(scratch, shape.layout.has_min() ? shape.sub_blocks() : 0)) {}

void SubBlocks::find_steps(const Scales& scales) {
  HWY_DYNAMIC_DISPATCH(find_steps)(*this, scales);
}

void SubBlocks::predict_mins(wm::Buffer buckets) const {
  HWY_DYNAMIC_DISPATCH(predict_mins)(centres, buckets.data());
}

void SubBlocks::add_mins(const Scales& scales) {
  HWY_DYNAMIC_DISPATCH(add_logs)(scales.sub_mins, centres.data());
}

void SubBlocks::classify(const Classifier& classifier, const Scales& scales, const Piece& piece,
                         std::uint8_t* classes) const {
  assert(classifier.count() <= kMaxClasses && piece.first_sub + piece.subs <= steps.size());
  assert(!classifier.by_weight() || classifier.columns.means.size() == shape.row_weights());
  if (classifier.by_weight()) {
    HWY_DYNAMIC_DISPATCH(classify_weights)(*this, classifier, scales, piece, classes);
  } else {
    HWY_DYNAMIC_DISPATCH(classify_sub_blocks)(*this, classifier, piece, classes);
  }
}

}  // namespace quant
#endif
