// The fit for `max`. It alternates between evening out the spreads of rows and columns, and taking
// the strongest term of rank one out of what is left. A term stays if it saves more than it costs.
#include <cassert>
#include <numeric>

#include "codecs/float-model/fit.hpp"
#include "codecs/float-model/outer.hpp"
#include "codecs/float-model/predict.hpp"
#include "codecs/float-model/statistics.hpp"

namespace floats {
namespace {

/// The range of means that share a table, in deviations. Not knowing a mean any better costs
/// width^2 / (24 ln 2) = 0.005 bits a number, and narrower classes need more tables.
constexpr float kClassWidth = 0.3F;
/// Tuned: means of up to 9.6 deviations are told apart, with at most 128 tables.
constexpr std::uint8_t kLastClass = 31;
static_assert(kLastClass < kMaxLeaningClasses);
/// Tuned: each round of power iteration is a pass over the chunk, and brings a term nearer its
/// best.
constexpr int kMeanRounds = 10;
constexpr int kSpreadRounds = 5;

/// An eighth of an octave, 2^(1/8), and its natural logarithm.
constexpr float kEighthRatio = 1.0905077F;
constexpr float kEighth = 0.08664F;

// Tuned: where outliers are cut down, in first scales and in deviations. Higher limits let one
// number sway its row and its column, and lower ones hide true structure.
constexpr float kLoudest = 32;
constexpr float kLoudestInSpread = 5;

/// The deviation of a normal magnitude over its mean: sqrt(pi / 2 - 1).
constexpr float kMagnitudeNoise = 0.75F;
/// The strongest term of such noise is about 0.75 (sqrt(width) + sqrt(height)) long. This is a
/// fifth more.
constexpr float kChanceSpread = 0.9F;
/// Tuned: the logarithm of a spread grows more slowly than the spread.
constexpr float kSpreadDamping = 0.9F;
/// A unit of explained variance is worth 1 / (2 ln 2) = 0.72 bits. This is tuned a little lower,
/// which leaves out terms that would barely pay.
constexpr float kBitsPerVariance = 0.7F;
// Tuned: a spread must save a bit more in this many numbers, for the decoder's time, and the first
// term of the mean likewise, for the tables that its classes bring.
constexpr float kNumbersPerSpreadBit = 1000;
constexpr float kNumbersPerTableBit = 1000;

/// What undoes each change of scale, a signed byte of eighths of an octave.
constexpr auto kUndo = [] {
  std::array<float, 256> factors{1};
  for (std::size_t byte = 1; byte <= 128; ++byte) {
    factors[byte] = factors[byte - 1] / kEighthRatio;
    factors[256 - byte] = 1 / factors[byte];
  }
  return factors;
}();

/// Each lead stands for the middle of its range, with the lowest normal number as 2.
std::array<float, 256> values_of_leads(Number number) {
  const unsigned bits = fraction_bits(number);
  std::array<float, 256> values{};
  for (unsigned lead = 0; lead <= kMagnitude; ++lead) {
    const unsigned exponent = lead >> bits;
    const float fraction =
        (static_cast<float>(lead % (1U << bits)) + 0.5F) / static_cast<float>(1U << bits);
    values[lead] =
        exponent == 0 ? 2 * fraction : (1 + fraction) * static_cast<float>(1U << exponent);
    values[lead | kSign] = -values[lead];
  }
  return values;
}

/// Keeps number = scale x (sum of terms + residue), with the residue's deviation near 1.
class Fit {
 public:
  Fit(wm::Bytes leads, std::size_t row_length, Number number, std::span<float> work)
      : residue_{work.first(leads.size()), row_length},
        width_(row_length),
        height_(residue_.height()),
        scale_{Series(height_, 1), Series(width_, 1)} {
    assert(width_ <= leads.size());
    const std::array<float, 256> values = values_of_leads(number);
    // Mean leads give first scales that no outlier can sway, and outliers are then cut down.
    const Totals totals = add_up(leads, width_);
    const float overall =
        values[std::accumulate(totals.rows.begin(), totals.rows.end(), std::size_t{0}) /
               leads.size()];
    Series inverses(width_);
    for (std::size_t c = 0; c < width_; ++c) {
      const std::size_t length = (leads.size() - c + width_ - 1) / width_;
      inverses[c] = rescale(&Outer::columns, c, values[totals.columns[c] / length] / overall);
    }
    for (std::size_t r = 0; r < height_; ++r) {
      const std::span<float> row = residue_.row(r);
      const float inverse = rescale(&Outer::rows, r, values[totals.rows[r] / row.size()]);
      for (std::size_t c = 0; c < row.size(); ++c) {
        row[c] =
            std::clamp(values[leads[r * width_ + c]] * inverses[c] * inverse, -kLoudest, kLoudest);
      }
    }
    normalise();
  }

  /// Moves the spread of each row, and then of each column, from the residue to the scale.
  void normalise() {
    Series columns(width_);
    Series least = least_spreads(&Outer::rows);
    for (std::size_t r = 0; r < height_; ++r) {
      const std::span<float> row = residue_.row(r);
      const float total = sum_over(row.size(), [&](std::size_t c) { return std::abs(row[c]); });
      const float spread = kDeviationPerMean * total / static_cast<float>(row.size());
      const float inverse = rescale(&Outer::rows, r, std::max(spread, least[r]));
      for (std::size_t c = 0; c < row.size(); ++c) columns[c] += std::abs(row[c] *= inverse);
    }
    least = least_spreads(&Outer::columns);
    for (std::size_t c = 0; c < width_; ++c) {
      const float spread = kDeviationPerMean * columns[c] / static_cast<float>(height_);
      columns[c] = rescale(&Outer::columns, c, std::max(spread, least[c]));
    }
    for (std::size_t r = 0; r < height_; ++r) {
      const std::span<float> row = residue_.row(r);
      for (std::size_t c = 0; c < row.size(); ++c) row[c] *= columns[c];
    }
  }

  [[nodiscard]] Outer next_term() const {
    return strongest_term(residue_, kMeanRounds, std::identity());
  }

  /// Whether a term changes the spreads: it explains over a sixteenth of the variance.
  [[nodiscard]] bool is_strong(const Outer& term) const {
    return length_of(term.rows) > std::sqrt(count() / 16);
  }

  /// Some rows are louder in some columns only. Moves that to the scale, if it pays. Terms are
  /// relative to the scale, so there must be none yet.
  bool add_spread() {
    assert(terms_.empty());
    Outer term = strongest_term(residue_, kSpreadRounds, [](float value) {
      return kDeviationPerMean * std::min(std::abs(value), kLoudestInSpread) - 1;
    });
    if (length_of(term.rows) < kChanceSpread * (std::sqrt(static_cast<float>(width_)) +
                                                std::sqrt(static_cast<float>(height_))))
      return false;
    for (float& value : term.rows) value *= kSpreadDamping;
    Factor spread = round_term(term, kMagnitudeNoise, kEighth);
    if (saving_by(spread) < cost_of(spread) + count() / kNumbersPerSpreadBit) return false;
    for_each_change(spread, [](float& value, std::int8_t change) {
      value *= kUndo[static_cast<std::uint8_t>(change)];
    });
    spreads_.push_back(std::move(spread));
    normalise();
    return true;
  }

  /// Moves a term from the residue to the mean, if it pays.
  bool add_term(Outer term) {
    const float strength = length_of(term.rows);
    if (strength < 1) return false;
    const float explained =
        strength * strength - kRoundingVariance * static_cast<float>(width_ + height_);
    const float tables = terms_.empty() ? count() / kNumbersPerTableBit : 0;
    if (kBitsPerVariance * explained < cost_of(round_term(term, 1, kClassWidth)) + tables)
      return false;

    for (std::size_t r = 0; r < height_; ++r) {
      const std::span<float> row = residue_.row(r);
      const float weight = term.rows[r];
      for (std::size_t c = 0; c < row.size(); ++c) row[c] -= weight * term.columns[c];
    }
    const bool strong = is_strong(term);
    terms_.push_back(std::move(term));
    if (strong) {
      normalise();
      normalise();
    }
    return true;
  }

  Model finish() {
    Model model;
    model.row_length = width_;
    // Columns are centred on 0, so that a sum of offsets stays within a byte.
    const float centre = median_of(scale_.columns);
    for (float& scale : scale_.columns) scale /= centre;
    for (float& scale : scale_.rows) scale *= centre;
    model.rows = round_scales(&Outer::rows);
    model.columns = padded(round_scales(&Outer::columns));
    model.spreads = std::move(spreads_);
    for (const Outer& term : terms_) model.means.push_back(round_term(term, 1, kClassWidth));
    model.last_class = kLastClass;
    return model;
  }

 private:
  [[nodiscard]] float count() const { return static_cast<float>(residue_.values.size()); }

  /// Calls `visit(number, change)` with the change of scale that a factor gives each number.
  template <class Visit>
  void for_each_change(const Factor& factor, Visit visit) {
    for (std::size_t r = 0; r < height_; ++r) {
      const std::span<float> row = residue_.row(r);
      const int weight = factor.gain * factor.rows[r];
      for (std::size_t c = 0; c < row.size(); ++c)
        visit(row[c], static_cast<std::int8_t>(weight * factor.columns[c] >> 8));
    }
  }

  /// In bits. Outliers make any formula err, so it counts the residue with and without the factor.
  float saving_by(const Factor& spread) {
    // Bins are an eighth of a deviation wide.
    const auto bin = [](float value) {
      return static_cast<std::uint8_t>(std::clamp(8 * value + 128, 0.0F, 255.0F));
    };
    entropy::Histogram before{};
    entropy::Histogram after{};
    std::int64_t eighths = 0;
    for_each_change(spread, [&](float value, std::int8_t change) {
      ++before[bin(value)];
      ++after[bin(value * kUndo[static_cast<std::uint8_t>(change)])];
      eighths += change;
    });
    const auto saved =
        static_cast<std::int64_t>(entropy::ideal_cost(before) - entropy::ideal_cost(after));
    return static_cast<float>(saved) / entropy::kBit - static_cast<float>(eighths) / 8;
  }

  /// Multiplies one scale by `spread` at the expense of the terms, and returns the inverse.
  float rescale(Side side, std::size_t at, float spread) {
    (scale_.*side)[at] *= spread;
    for (Outer& term : terms_) (term.*side)[at] /= spread;
    return 1 / spread;
  }

  /// No spread may be so small that the mean outgrows the classes: a term's typical value stays
  /// within four deviations.
  [[nodiscard]] Series least_spreads(Side side) const {
    Series least((scale_.*side).size(), 0x1p-8F);
    for (const Outer& term : terms_) {
      const Series& across = term.*other(side);
      const float typical = length_of(across) / std::sqrt(static_cast<float>(across.size()));
      for (std::size_t at = 0; at < least.size(); ++at) {
        least[at] = std::max(least[at], std::abs((term.*side)[at]) * typical / 4);
      }
    }
    return least;
  }

  /// Offsets in eighths of an octave, as coarse as is cheapest.
  std::vector<std::uint8_t> round_scales(Side side) {
    Series eighths;
    for (const float scale : scale_.*side) eighths.push_back(8 * log2_of(scale));
    const float centre = std::floor(median_of(eighths) + 0.5F);
    const auto across = static_cast<float>((scale_.*other(side)).size());

    std::vector<std::uint8_t> best;
    Series best_misses;
    float best_cost = 0;
    // The last step is so wide that all offsets are the same.
    for (const float step : {1.0F, 2.0F, 3.0F, 4.0F, 6.0F, 8.0F, 1024.0F}) {
      std::vector<std::uint8_t> offsets;
      Series misses;
      for (const float exact : eighths) {
        const float rounded = centre + step * std::floor((exact - centre) / step + 0.5F);
        offsets.push_back(static_cast<std::uint8_t>(static_cast<int>(rounded)));
        misses.push_back(rounded - exact);
      }
      const float miss = length_of(misses) / 8;
      const float cost = cost_of(offsets) + kMillibitsPerMiss / 1000.0F * miss * miss * across;
      if (!best.empty() && cost >= best_cost) continue;
      best = std::move(offsets);
      best_misses = std::move(misses);
      best_cost = cost;
    }
    // The mean is relative to the scale that the decoder will know.
    for (std::size_t at = 0; at < best.size(); ++at) {
      const float change = std::clamp(best_misses[at], -8.0F, 8.0F) * kEighth;
      rescale(side, at, (2 + change) / (2 - change));  // Nearly exp(change), without libm.
    }
    return best;
  }

  Matrix residue_;
  std::size_t width_;
  std::size_t height_;
  Outer scale_;
  std::vector<Factor> spreads_;
  std::vector<Outer> terms_;
};

}  // namespace

Model fit_closely(wm::Bytes leads, std::size_t row_length, Number number, std::size_t rank,
                  std::span<float> work) {
  Fit fit(leads, row_length, number, work);
  if (rank == 0) return fit.finish();
  Outer term = fit.next_term();
  if (!fit.is_strong(term) && fit.add_spread()) term = fit.next_term();
  while (fit.add_term(std::move(term)) && --rank != 0) term = fit.next_term();
  fit.normalise();
  return fit.finish();
}

}  // namespace floats
