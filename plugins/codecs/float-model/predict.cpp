#include "codecs/float-model/predict.hpp"

#include <algorithm>
#include <cassert>
#include <tuple>

#include "codecs/float-model/leaning.hpp"

#define HWY_WANT_AVX3_DL
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(WEIGHTMILL_SIMD_TARGETS | HWY_AVX3 | HWY_AVX3_DL))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/float-model/predict.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "codecs/float-model/vectors.hpp"

HWY_BEFORE_NAMESPACE();
namespace floats::HWY_NAMESPACE {

constexpr int kScaleFractionBits = 3;
constexpr std::uint8_t kScaleOctaves = 0xF8;
constexpr int kClassShift = 2;
constexpr std::uint8_t kContextQuarters = 0x03;

/// Walks over the pieces of rows that make up a run of numbers.
struct Piece {
  Piece(std::size_t width, std::size_t first, std::size_t count)
      : row_length(width),
        end(count),
        row(static_cast<std::uint32_t>(first) / static_cast<std::uint32_t>(width)),  // Far quicker.
        column(first - row * width),
        length(std::min(width - column, count)) {}

  void advance() {
    at += length;
    ++row;
    column = 0;
    length = std::min(row_length, end - at);
  }

  std::size_t row_length;
  std::size_t end;
  std::size_t row;
  std::size_t column;
  std::size_t length;
  std::size_t at = 0;  ///< In the run.
};

void add_offsets(const Model& model, std::size_t first, wm::Buffer sums) {
  for (Piece piece(model.row_length, first, sums.size()); piece.length != 0; piece.advance()) {
    const Vector offset = all(model.rows[piece.row]);
    const std::uint8_t* columns = &model.columns[piece.column];
    for (std::size_t i = 0; i < piece.length; i += kLanes) {
      store(hn::Add(offset, load(columns + i)), sums.data() + piece.at + i);
    }
  }
}

/// The high byte of each 16-bit sum of factors, whose gains count `times`.
template <std::size_t kCount>
void sum_factors(const Factor* factors, int times, Piece piece, std::uint8_t* sums) {
  constexpr hn::CappedTag<std::int16_t, kSlack / 2> kWords;
  for (; piece.length != 0; piece.advance()) {
    std::array<hn::Vec<decltype(kWords)>, kCount> weights;
    std::array<const std::int16_t*, kCount> columns;
    for (std::size_t k = 0; k < kCount; ++k) {
      const int weight = times * factors[k].gain * factors[k].rows[piece.row];
      weights[k] = hn::Set(kWords, static_cast<std::int16_t>(weight));
      columns[k] = &factors[k].columns[piece.column];
    }
    const auto sum_at = [&](std::size_t column) HWY_ATTR {
      auto sum = hn::Zero(kWords);
      for (std::size_t k = 0; k < kCount; ++k)
        sum = hn::Add(sum, hn::Mul(weights[k], hn::LoadU(kWords, columns[k] + column)));
      return sum;
    };
    for (std::size_t i = 0; i < piece.length; i += kLanes) {
#if HWY_TARGET == HWY_SCALAR
      sums[piece.at + i] = static_cast<std::uint8_t>(hn::GetLane(sum_at(i)) >> 8);
#else
      store(hn::ConcatOdd(kBytes, hn::BitCast(kBytes, sum_at(i + kLanes / 2)),
                          hn::BitCast(kBytes, sum_at(i))),
            sums + piece.at + i);
#endif
    }
  }
}

/// What a list of factors gives each number of a tile.
class FactorSums {
 public:
  FactorSums(const std::vector<Factor>& factors, const Piece& tile, int times = 1) {
    constexpr std::array kByCount{sum_factors<1>, sum_factors<2>, sum_factors<3>, sum_factors<4>,
                                  sum_factors<5>, sum_factors<6>, sum_factors<7>, sum_factors<8>};
    static_assert(kByCount.size() == kMaxFactors);
    assert(factors.size() <= kMaxFactors && tile.end <= kTile);
    if (factors.empty()) return;
    kByCount[factors.size() - 1](factors.data(), times, tile, sums_.data());
    start_ = sums_.data();
  }
  FactorSums(const FactorSums&) = delete;
  FactorSums& operator=(const FactorSums&) = delete;

  /// Zeros if there are no factors.
  [[nodiscard]] const std::uint8_t* data() const { return start_; }

 private:
  alignas(64) static constexpr std::array<std::uint8_t, kTile> kZeros{};

  alignas(64) std::array<std::uint8_t, kTile + kSlack> sums_;
  const std::uint8_t* start_ = kZeros.data();
};

void predict_in_context(const Model& model, Number number, std::size_t first,
                        wm::Buffer predictions, std::uint8_t* contexts) {
  HWY_NAMESPACE::add_offsets(model, first, predictions);
  const Piece tile(model.row_length, first, predictions.size());
  const FactorSums spread_sums(model.spreads, tile);
  const FactorSums mean_sums(model.means, tile);
  const std::uint8_t* spreads = spread_sums.data();
  const std::uint8_t* means = mean_sums.data();
  const int shift = kScaleFractionBits - static_cast<int>(fraction_bits(number));
  const Vector last_class = all(model.last_class);
  for (std::size_t at = 0; at < predictions.size(); at += kLanes) {
    const Vector scale = hn::Add(load(&predictions[at]), load(spreads + at));
    const Vector mean = load(means + at);
    const Vector size = hn::Min(hn::Min(mean, hn::Not(mean)), last_class);
    store(hn::OrAnd(hn::ShiftRightSame(keep(scale, kScaleOctaves), shift), mean, all(kSign)),
          &predictions[at]);
    store(blend(kContextQuarters, slide<-1>(scale), slide<kClassShift>(size)), contexts + at);
  }
}

/// `table[index]`, for a table that never falls.
HWY_INLINE Vector look_up_rising(const ByClass& table, Vector index) {
#if HWY_TARGET == HWY_SCALAR
  return all(table[hn::GetLane(index)]);
#elif HWY_TARGET == HWY_AVX3_DL
  return {_mm512_maskz_permutexvar_epi8(~__mmask64{0}, index.raw,
                                        _mm512_maskz_loadu_epi8(UINT32_MAX, table.data()))};
#else
  constexpr std::uint8_t kHalf = kMaxLeaningClasses / 2;
  return hn::Max(
      hn::TableLookupBytes(hn::LoadDup128(kBytes, table.data()), hn::Min(index, all(kHalf - 1))),
      hn::TableLookupBytesOr0(hn::LoadDup128(kBytes, &table[kHalf]), hn::Sub(index, all(kHalf))));
#endif
}

void predict_leaning(const Model& model, std::size_t first, wm::Buffer predictions,
                     std::uint8_t* contexts) {
  HWY_NAMESPACE::add_offsets(model, first, predictions);
  const Piece tile(model.row_length, first, predictions.size());
  const FactorSums spread_sums(model.spreads, tile);
  const FactorSums mean_sums(model.means, tile, 2);
  const std::uint8_t* spreads = spread_sums.data();
  const std::uint8_t* means = mean_sums.data();
  const Vector last_class = all(model.last_class);
  const bool has_means = !model.means.empty();
  for (std::size_t at = 0; at < predictions.size(); at += kLanes) {
    Vector scale = hn::Add(load(&predictions[at]), load(spreads + at));
    Vector mean = all(0);
    Vector context = all(0);
    if (has_means) {
      mean = load(means + at);
      const Vector size = hn::Min(hn::Min(mean, hn::Not(mean)), last_class);
      scale = hn::Add(scale, look_up_rising(kWidening, size));
      context = look_up_rising(kLeans, size);
    }
    const Vector centre = blend(kMagnitude, slide<-1>(scale), mean);
    store(hn::Sub(centre, all(kSymbolAtScale)), &predictions[at]);
    store(blend(kQuarterBits, slide<kTableShift - 1>(scale), context), contexts + at);
  }
}

void subtract(wm::Buffer leads, const std::uint8_t* predictions) {
  for (std::size_t at = 0; at < leads.size(); at += kLanes) {
    store(hn::Sub(load(&leads[at]), load(predictions + at)), &leads[at]);
  }
}

/// Adds two rows, whose magnitudes together fit a byte, and returns how many columns it took.
/// A word of `both` sums an even column plus 256 times the next, which `odd` sums alone.
template <class Tag>
HWY_INLINE std::size_t add_two_rows(Tag bytes, const std::uint8_t* upper, std::size_t length,
                                    std::uint32_t* rows, std::uint16_t* both, std::uint16_t* odd,
                                    std::uint8_t* signs) {
  std::size_t at = 0;
#if HWY_TARGET != HWY_SCALAR
  constexpr std::size_t kWidth = hn::MaxLanes(Tag());
  const hn::Repartition<std::uint16_t, Tag> words;
  const hn::Repartition<std::uint64_t, Tag> sums;
  const hn::RebindToSigned<Tag> tag;
  auto upper_sums = hn::Zero(sums);
  auto lower_sums = hn::Zero(sums);
  const auto add = [&](hn::Vec<Tag> a, hn::Vec<Tag> b) HWY_ATTR {
    const auto size_a = hn::And(a, hn::Set(bytes, kMagnitude));
    const auto size_b = hn::And(b, hn::Set(bytes, kMagnitude));
    upper_sums = hn::Add(upper_sums, hn::SumsOf8(size_a));
    lower_sums = hn::Add(lower_sums, hn::SumsOf8(size_b));
    const auto sum = hn::BitCast(words, hn::Add(size_a, size_b));
    hn::StoreU(hn::Add(hn::LoadU(words, both + at / 2), sum), words, both + at / 2);
    hn::StoreU(hn::Add(hn::LoadU(words, odd + at / 2), hn::ShiftRight<8>(sum)), words,
               odd + at / 2);
    const auto negatives = hn::Add(hn::BroadcastSignBit(hn::BitCast(tag, a)),
                                   hn::BroadcastSignBit(hn::BitCast(tag, b)));
    hn::StoreU(hn::Sub(hn::LoadU(bytes, signs + at), hn::BitCast(bytes, negatives)), bytes,
               signs + at);
  };
  for (; at + kWidth <= length; at += kWidth) {
    prefetch_ahead(upper + 2 * (length + at), 2 * kWidth);
    add(hn::LoadU(bytes, upper + at), hn::LoadU(bytes, upper + length + at));
  }
  if (const std::size_t end = length / 2 * 2; end > kWidth && at != end) {
    // The last vector overlaps the one before it, and those lanes count as zeros.
    const auto done = hn::FirstN(bytes, at + kWidth - end);
    at = end - kWidth;
    add(hn::IfThenZeroElse(done, hn::LoadU(bytes, upper + at)),
        hn::IfThenZeroElse(done, hn::LoadU(bytes, upper + length + at)));
    at = end;
  }
  rows[0] = static_cast<std::uint32_t>(hn::GetLane(hn::SumOfLanes(sums, upper_sums)));
  rows[1] = static_cast<std::uint32_t>(hn::GetLane(hn::SumOfLanes(sums, lower_sums)));
#else
  static_cast<void>(std::tie(bytes, upper, length, rows, both, odd, signs));
#endif
  return at;
}

Totals add_up(wm::Bytes leads, std::size_t row_length) {
  // The most rows, in pairs, whose signs a byte can count. Their magnitudes fit 16 bits.
  constexpr std::size_t kBand = 254;
  const std::size_t height = (leads.size() + row_length - 1) / row_length;
  Totals totals{std::vector<std::uint32_t>(height), std::vector<std::uint32_t>(row_length),
                std::vector<std::uint32_t>(row_length)};
  const auto add_rest = [&](std::size_t row, std::size_t column) {
    for (; column < row_length && row * row_length + column < leads.size(); ++column) {
      const std::uint8_t lead = leads[row * row_length + column];
      totals.rows[row] += lead & kMagnitude;
      totals.columns[column] += lead & kMagnitude;
      totals.negatives[column] += lead >> 7;
    }
  };
  const std::size_t paired = leads.size() / row_length / 2 * 2;
  for (std::size_t band = 0; band < paired; band += kBand) {
    std::vector<std::uint16_t> both(row_length / 2);
    std::vector<std::uint16_t> odd(row_length / 2);
    std::vector<std::uint8_t> signs(row_length);
    for (std::size_t row = band; row < std::min(band + kBand, paired); row += 2) {
      const auto add_with = [&](auto bytes) HWY_ATTR {
        return add_two_rows(bytes, &leads[row * row_length], row_length, &totals.rows[row],
                            both.data(), odd.data(), signs.data());
      };
      const bool is_short = kLanes > kLine && row_length < kLanes;
      const std::size_t done =
          is_short ? add_with(hn::CappedTag<std::uint8_t, kLine>()) : add_with(kBytes);
      add_rest(row, done);
      add_rest(row + 1, done);
    }
    for (std::size_t word = 0; word < row_length / 2; ++word) {
      totals.columns[2 * word] += static_cast<std::uint16_t>(both[word] - (odd[word] << 8));
      totals.columns[2 * word + 1] += odd[word];
    }
    for (std::size_t column = 0; column < row_length; ++column)
      totals.negatives[column] += signs[column];
  }
  for (std::size_t row = paired; row < height; ++row) add_rest(row, 0);
  return totals;
}

}  // namespace floats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace floats {

namespace {

/// Whether the model has offsets for the numbers before `end`, and slack after its columns.
[[maybe_unused]] bool covers(const Model& model, std::size_t end) {
  return end <= model.rows.size() * model.row_length &&
         model.columns.size() == model.row_length + kSlack;
}

}  // namespace

HWY_EXPORT(add_offsets);
HWY_EXPORT(predict_in_context);
HWY_EXPORT(predict_leaning);
HWY_EXPORT(subtract);
HWY_EXPORT(add_up);

void add_offsets(const Model& model, std::size_t first, wm::Buffer sums) {
  assert(covers(model, first + sums.size()));
  HWY_DYNAMIC_DISPATCH(add_offsets)(model, first, sums);
}
void predict_in_context(const Model& model, Number number, std::size_t first,
                        wm::Buffer predictions, std::uint8_t* contexts) {
  assert(covers(model, first + predictions.size()) && model.last_class < kMaxClasses);
  HWY_DYNAMIC_DISPATCH(predict_in_context)(model, number, first, predictions, contexts);
}
void predict_leaning(const Model& model, std::size_t first, wm::Buffer predictions,
                     std::uint8_t* contexts) {
  assert(covers(model, first + predictions.size()) && model.last_class < kMaxLeaningClasses);
  HWY_DYNAMIC_DISPATCH(predict_leaning)(model, first, predictions, contexts);
}
void subtract(wm::Buffer leads, const std::uint8_t* predictions) {
  assert(leads.size() % kGroup == 0);
  HWY_DYNAMIC_DISPATCH(subtract)(leads, predictions);
}
Totals add_up(wm::Bytes leads, std::size_t row_length) {
  return HWY_DYNAMIC_DISPATCH(add_up)(leads, row_length);
}

}  // namespace floats
#endif
