#include "codecs/packed-model/survey.hpp"

#include <cmath>
#include <numeric>

#include "support/sampler/sampler.hpp"

namespace packed {
namespace {

/// Tuned: enough to see a tenth of a bit in each group of 128.
constexpr std::size_t kSampleCodes = std::size_t{1} << 15;
constexpr std::size_t kFewestSampledGroups = 128;
/// Tuned: the share of groups that must have a peak for that to count as the quantiser's doing.
constexpr double kLeastKept = 0.85;
/// The sizes that quantisers use, besides a whole lane.
constexpr std::array<std::size_t, 5> kGroupSizes{16, 32, 64, 128, 256};

/// Unlike the library's, it is the same on every machine.
double log2_of(double number) {
  const auto fixed = static_cast<std::uint64_t>(std::clamp(number * 0x1p32, 1.0, 0x1p62));
  return static_cast<double>(entropy::log2_fixed(fixed)) / entropy::kBit - 32;
}

double power_of(double base, std::size_t exponent) {
  double result = 1;
  for (; exponent != 0; exponent /= 2, base *= base) result *= exponent % 2 != 0 ? base : 1;
  return result;
}

struct Moments {
  double count = 0, sum = 0, squares = 0;

  void add(double number, double times = 1) {
    count += times;
    sum += times * number;
    squares += times * number * number;
  }
  [[nodiscard]] double variance() const { return (squares - sum * sum / count) / count + 1e-9; }
};

/// What a sample of the groups of one shape and size shows.
class GroupSample {
 public:
  GroupSample(const Model& model, wm::Bytes codes) : model_(model) {
    const auto [steps, lanes, run] = model.shape;
    const std::size_t size = model.groups.steps;
    const std::size_t start = (size - model.groups.phase) % size;
    const std::size_t groups = (steps - start) / size * lanes;
    const std::size_t stride = groups / std::max(kSampleCodes / size, kFewestSampledGroups) | 1;
    for (unsigned code = 0; code <= model.alphabet.top(); ++code) values_[code] = model.value(code);
    std::vector<std::size_t> places(size);
    for (std::size_t first = start, lane = 0; first + size <= steps; first += size, lane -= lanes) {
      for (std::size_t at = 0; at < size; ++at) places[at] = model.shape.place_of(first + at);
      for (; lane < lanes; lane += stride) add_group(&codes[lane * run], places);
    }
    for (unsigned code = 0; code <= model.alphabet.top(); ++code) {
      code_values_.add(values_[code], counts_[code]);
      code_sizes_.add(std::abs(values_[code]), counts_[code]);
    }
  }

  /// The bits for each code that knowing of peaks saves, with these as the peaks.
  [[nodiscard]] double worth_of_peaks(unsigned low, unsigned high) const {
    const auto missing = [&](double count) {
      return power_of(1 - count / code_values_.count, model_.groups.steps);
    };
    const double lows = std::accumulate(&counts_[0], &counts_[low] + 1, 0.0);
    const double highs = std::accumulate(&counts_[high], &counts_.back() + 1, 0.0);
    double either = 0;
    double both = 0;
    for (const auto& [least, most] : extremes_) {
      either += least <= low || most >= high ? 1 : 0;
      both += least <= low && most >= high ? 1 : 0;
    }
    const double none = missing(lows + highs);
    return std::max(worth_of_rule(either, 1 - none),
                    worth_of_rule(both, 1 - missing(lows) - missing(highs) + none));
  }

  /// The bits for each code that following the groups' spreads saves.
  [[nodiscard]] double worth_of_spreads() const {
    const double ratio = std::max(excess(sizes_, code_sizes_), 1.0);
    return (0.7213 * (ratio - 1) - log2_of(ratio) / 2) / static_cast<double>(model_.groups.steps);
  }

  [[nodiscard]] unsigned mean_trust() const { return trust_for(excess(means_, code_values_)); }
  [[nodiscard]] unsigned spread_trust() const { return trust_for(excess(sizes_, code_sizes_)); }

 private:
  /// For a rule that `kept` groups keep, and that independent codes would keep by `chance`.
  [[nodiscard]] double worth_of_rule(double kept, double chance) const {
    const double share = kept / means_.count;
    if (share < std::max(chance, kLeastKept)) return 0;
    const double bits = share * (log2_of(share) - log2_of(chance)) +
                        (1 - share) * (log2_of(1 - share) - log2_of(1 - chance));
    return bits / static_cast<double>(model_.groups.steps);
  }

  void add_group(const std::uint8_t* lane, std::span<const std::size_t> places) {
    std::uint8_t least = 255;
    std::uint8_t most = 0;
    std::int64_t sum = 0;
    std::int64_t size = 0;
    for (const std::size_t place : places) {
      const std::uint8_t code = lane[place];
      ++counts_[code];
      least = std::min(least, code);
      most = std::max(most, code);
      sum += values_[code];
      size += std::abs(values_[code]);
    }
    extremes_.emplace_back(least, most);
    means_.add(static_cast<double>(sum));
    sizes_.add(static_cast<double>(size));
  }

  /// How much more the groups' sums vary than those of independent codes would.
  [[nodiscard]] double excess(const Moments& groups, const Moments& codes) const {
    return groups.variance() / (codes.variance() * static_cast<double>(model_.groups.steps));
  }
  [[nodiscard]] unsigned trust_for(double ratio) const {
    const double trust = static_cast<double>(model_.groups.steps) / std::max(ratio - 1, 1e-3);
    return static_cast<unsigned>(std::clamp<double>(trust, kLeastTrust, kMostTrust));
  }

  const Model& model_;
  std::array<int, 256> values_{};
  entropy::Histogram counts_{};
  std::vector<std::pair<std::uint8_t, std::uint8_t>> extremes_;
  Moments means_, sizes_, code_values_, code_sizes_;
};

struct Guess {
  double worth = -1;  ///< In bits for each code.
  Groups groups;
};

/// Added to the worth of groups that have peaks, so that they beat all that have none.
constexpr double kCertain = 8;

/// The best groups for a model's shape, which starts `steps_before` into its tensor.
Guess guess_groups(Model model, wm::Bytes codes, std::size_t steps_before) {
  std::vector<std::size_t> sizes{model.shape.steps};
  for (const std::size_t size : kGroupSizes) {
    if (2 * size <= model.shape.steps) sizes.push_back(size);
  }
  Guess by_peaks;
  Guess by_spreads;
  const unsigned top = model.alphabet.top();
  for (const std::size_t size : sizes) {
    model.groups = {size, size == model.shape.steps ? 0 : steps_before % size, 0, top};
    const GroupSample sample(model, codes);
    Groups groups = model.groups;
    groups.mean_trust = sample.mean_trust();
    groups.spread_trust = sample.spread_trust();
    if (const double worth = sample.worth_of_spreads(); worth > by_spreads.worth)
      by_spreads = {worth, groups};
    // The largest weight may fall between two codes, and a scale may be a power of two.
    for (groups.low = 0; groups.low < 2; ++groups.low) {
      for (groups.high = top - 1; groups.high <= top; ++groups.high) {
        if (const double worth = sample.worth_of_peaks(groups.low, groups.high);
            worth > by_peaks.worth)
          by_peaks = {worth, groups};
      }
    }
  }
  // Lanes differ in spread too, which favours long groups. So peaks decide, if they are no chance.
  if (by_peaks.worth * kSampleCodes < 16) return by_spreads;
  return {by_peaks.worth + kCertain, by_peaks.groups};
}

/// bitsandbytes stores a matrix as one column. Its rows are those at which the spreads of the codes
/// repeat: the length whose columns differ most, beyond what chance and their cost allow.
std::size_t guess_row(const Model& model, wm::Bytes codes) {
  constexpr std::size_t kUnit = 64;
  constexpr std::size_t kLongestRow = 1 << 15;
  const wm::Bytes some = codes.first(std::min<std::size_t>(codes.size(), 1 << 19));
  std::array<std::uint8_t, 256> size_of{};
  for (unsigned code = 0; code <= model.alphabet.top(); ++code)
    size_of[code] = static_cast<std::uint8_t>(std::abs(model.value(code)) / 2);
  std::vector<std::uint8_t> sizes(some.size());
  std::ranges::transform(some, sizes.begin(), [&](std::uint8_t code) { return size_of[code]; });
  Moments all;
  for (const std::uint8_t size : std::span(sizes).first(std::min(sizes.size(), kSampleCodes)))
    all.add(size);

  std::size_t best = 0;
  double most = -HUGE_VAL;
  for (std::size_t row = kUnit; row <= std::min(kLongestRow, codes.size() / kMaxRank);
       row += kUnit) {
    if (codes.size() % row != 0) continue;
    const std::size_t rows = sizes.size() / row;
    std::vector<std::uint32_t> sums(row);
    for (std::size_t first = 0; first < rows * row; first += row) {
      std::transform(sums.begin(), sums.end(), &sizes[first], sums.begin(), std::plus<>());
    }
    // Comparing only neighbours leaves out how the rows differ, which repeats in attention heads.
    double worth = 0;
    for (std::size_t first = 0; first < row; first += kUnit) {
      Moments columns;
      for (const std::uint32_t sum : std::span(sums).subspan(first, kUnit)) columns.add(sum);
      worth += columns.variance() / (all.variance() * static_cast<double>(rows)) - 1.1;
    }
    if (worth > most) best = row;
    most = std::max(most, worth);
  }
  return best;
}

}  // namespace

Alphabet guess_alphabet(wm::Bytes packed, unsigned bits) {
  const entropy::Histogram bytes = sampler::count_bytes(packed, 1, 0, kSampleCodes / 8);
  std::array<std::int64_t, 16> tops{};
  for (unsigned byte = 0; byte < bytes.size(); ++byte) tops[byte / 16] += bytes[byte];
  // With a sign and a magnitude the two halves are alike, but for the two zeros.
  std::int64_t unlike = 0;
  std::int64_t outwards = 0;
  for (int n = 0; n < 8; ++n) unlike += n == 0 ? 0 : std::abs(tops[n] - tops[n + 8]);
  for (int n = 0; n < 16; ++n) outwards += tops[n] * (std::abs(2 * n - 15) - 8);
  const std::int64_t total = std::accumulate(tops.begin(), tops.end(), std::int64_t{0});
  if (bits == 4 && 8 * unlike < total) return {bits, Order::kE2m1};
  return {bits, outwards > 0 ? Order::kSigned : Order::kUnsigned};
}

bool guess_layout(const wm::Stream& input, std::uint64_t position, wm::Bytes codes, Model& model) {
  Moments values;
  const entropy::Histogram counts = sampler::count_bytes(codes, 1, 0, kSampleCodes);
  for (unsigned code = 0; code <= model.alphabet.top(); ++code)
    values.add(model.alphabet.value(code), counts[code]);
  model.zero = static_cast<int>(std::lround(values.sum / values.count));

  const std::size_t per_byte = 8 / model.alphabet.bits;
  const bool is_flat = input.row_bytes * per_byte < kMaxRank ||
                       input.bytes.size() % input.row_bytes != 0 ||
                       input.row_bytes == input.bytes.size();
  const std::size_t row = is_flat ? guess_row(model, codes) : input.row_bytes * per_byte;
  if (row == 0) return false;
  const std::size_t rows = codes.size() / row;
  const std::size_t word = input.type.block_bytes * per_byte;
  std::vector<Shape> shapes{{row, rows, row}, {rows, row, 1}};
  if (input.type.block_bytes > 1 && row % word == 0)
    shapes.push_back({rows * word, row / word, word});

  Guess best;
  Model trial = model;
  for (const Shape& shape : shapes) {
    if (shape.steps < kMaxRank || shape.lanes < kMaxRank) continue;
    trial.shape = shape;
    const Guess guess = guess_groups(
        trial, codes, shape.run == shape.steps ? 0 : position * per_byte / shape.lanes);
    if (model.shape.count() != 0 && guess.worth <= best.worth) continue;
    best = guess;
    model.shape = shape;
  }
  model.groups = best.groups;
  return model.shape.count() != 0;
}

}  // namespace packed
