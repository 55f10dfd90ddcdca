#include <algorithm>
#include <bit>
#include <numeric>

#include "codecs/float-model/fit.hpp"
#include "codecs/float-model/predict.hpp"

namespace floats {
namespace {

/// Means are kept in this many parts of a head's step.
constexpr std::int64_t kParts = 256;
/// The residual of a mean magnitude. It leaves ranks 4 octaves above, and 12 below.
constexpr std::int64_t kMeanResidual = 48;

/// The offsets of the rows or of the columns.
struct Offsets {
  std::vector<std::int64_t> parts;
  std::int64_t gain = 0;  ///< In thousandths of a bit for each number, after paying for them.
};

/// Each total is of `length` magnitudes.
Offsets find_offsets(const std::vector<std::uint32_t>& totals, std::int64_t length,
                     std::int64_t mean, std::int64_t octave) {
  Offsets offsets{std::vector<std::int64_t>(totals.size())};
  const std::int64_t inverse = (kParts << 32) / length;
  std::int64_t squares = 0;
  for (std::size_t at = 0; at < totals.size(); ++at) {
    const std::int64_t parts = (totals[at] * inverse >> 32) - mean;
    offsets.parts[at] = parts;
    squares += std::min(parts * parts, 16 * octave * octave);
  }
  // Missing a normal scale by d octaves costs about 0.6 d^2 bits. Chance alone gives a mean a
  // variance of 2.6 / length, which counts against it twice, and an offset takes a bit or two.
  offsets.gain = 600 * (squares / std::ssize(totals)) / (octave * octave) - 4000 / length;
  return offsets;
}

/// Rounds to quarters of an octave, each of which counts as `unit`. Offsets that gain nothing are
/// 0.
std::vector<std::uint8_t> round_offsets(const Offsets& offsets, std::int64_t octave,
                                        std::int64_t unit, std::int64_t base) {
  const int shift = std::countr_zero(static_cast<std::uint64_t>(octave / 4));
  std::vector<std::uint8_t> rounded(offsets.parts.size(), static_cast<std::uint8_t>(base));
  for (std::size_t at = 0; offsets.gain > 0 && at < rounded.size(); ++at) {
    rounded[at] =
        static_cast<std::uint8_t>(base + ((offsets.parts[at] + octave / 8) >> shift) * unit);
  }
  return rounded;
}

/// Sorts the high residuals of a sample by their counts. Short codes are used if they add less than
/// `allowance` to each number, since they spare the entropy coder three quarters of its work.
void fit_ranks(Model& model, wm::Bytes heads, std::uint64_t allowance) {
  constexpr std::size_t kSampledGroups = 96;
  entropy::Histogram counts{};
  std::array<std::uint8_t, kGroup + kSlack> predictions;
  const std::size_t step = (heads.size() / kGroup / kSampledGroups | 1) * kGroup;
  for (std::size_t first = 0; first < heads.size(); first += step) {
    add_offsets(model, first, wm::Buffer(predictions).first(kGroup));
    for (std::size_t at = 0; at < kGroup; ++at) {
      ++counts[static_cast<std::uint8_t>(heads[first + at] - predictions[at])];
    }
  }
  std::array<std::uint32_t, 64> sorted{};
  for (std::uint32_t entry = 0; entry < 64; ++entry) {
    sorted[entry] = counts[(entry & 32) << 2 | 32 | (entry & 31)] << 6 | entry;
  }
  std::ranges::sort(sorted);
  // The eight codes of a symbol are four steps of either sign.
  std::array<std::uint32_t, 16> symbols{};
  for (std::size_t rank = 0; rank < 64; ++rank) {
    model.order[rank % 2 * 32 + rank / 2] = sorted[rank] & 63;
    symbols[8 + rank / 8] += sorted[rank] >> 6;
    symbols[rank / 8] += counts[rank % 2 * 128 + rank / 2];
  }

  const std::uint64_t total = std::accumulate(symbols.begin(), symbols.end(), std::uint64_t{0});
  model.short_codes =
      total * 2 * entropy::kBit + entropy::ideal_cost(std::span(symbols).first(13)) <
      total * allowance + entropy::ideal_cost(symbols);
}

}  // namespace

Model fit_quickly(wm::Bytes heads, std::size_t row_length, Number number, Method method) {
  Totals totals = add_up(heads, row_length);
  const auto count = std::ssize(heads);
  const auto width = static_cast<std::int64_t>(row_length);
  const auto height = std::ssize(totals.rows);
  const std::int64_t mean =
      std::accumulate(totals.rows.begin(), totals.rows.end(), std::int64_t{0}) * kParts / count;
  // A short last row is filled up with numbers like its own.
  const std::int64_t present = count - (height - 1) * width;
  const auto filling = static_cast<std::uint32_t>(totals.rows.back() / present);
  totals.rows.back() = static_cast<std::uint32_t>(totals.rows.back() * width / present);
  for (std::int64_t column = present; column < width; ++column) totals.columns[column] += filling;

  const std::int64_t octave = kParts << fraction_bits(number);
  const Offsets rows = find_offsets(totals.rows, width, mean, octave);
  const Offsets columns = find_offsets(totals.columns, height, mean, octave);
  const bool ranks = method == Method::kRanks;
  const std::int64_t unit = ranks ? 1 : 2;
  const std::int64_t base =
      ranks ? (mean + kParts / 2) / kParts - kMeanResidual : 8 * mean / octave;

  Model model;
  model.row_length = row_length;
  model.rows = round_offsets(rows, octave, unit, base);
  model.columns = round_offsets(columns, octave, unit, 0);
  model.columns.resize(row_length + kSlack);
  if (!ranks) return model;

  // A flip costs about a bit for each column, so the signs must lean by more than chance would.
  std::int64_t leaning = 0;
  for (const std::int64_t negatives : totals.negatives)
    leaning += (2 * negatives - height) * (2 * negatives - height);
  const bool flips = leaning > 4 * height * width;
  for (std::size_t column = 0; flips && column < row_length; ++column) {
    if (2 * std::int64_t{totals.negatives[column]} > height) model.columns[column] ^= 0x80;
  }
  // Short codes give back part of what flips gain.
  fit_ranks(model, heads, entropy::kBit / (flips ? 10 : 16));
  return model;
}

}  // namespace floats
