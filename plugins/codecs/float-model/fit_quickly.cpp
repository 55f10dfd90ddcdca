#include <algorithm>
#include <bit>
#include <cassert>
#include <numeric>

#include "codecs/float-model/fine_ranks.hpp"
#include "codecs/float-model/fit.hpp"
#include "codecs/float-model/predict.hpp"
#include "codecs/float-model/ranks.hpp"
#include "codecs/float-model/statistics.hpp"
#include "support/sampler/sampler.hpp"

namespace floats {
namespace {

/// Means are kept in this many parts of a lead's step.
constexpr std::int64_t kParts = 256;
/// The residual of a mean magnitude. It leaves ranks 4 octaves above, and 12 below.
constexpr std::int64_t kMeanOctaves = 12;

/// What an offset must gain over all its numbers. The logarithm of a normal magnitude has a
/// variance of 2.6 square octaves. Chance adds that to the misses that offsets seem to mend, and
/// again to those that they cause: 2 x 2.6 x 0.6 = 3.1 bits. The rest is for storing the offset.
constexpr std::int64_t kMillibitsPerOffset = 4000;
/// Tuned: a miss counts as at most this many octaves, so that a few rows of zeros do not decide.
constexpr std::int64_t kLargestMiss = 4;

/// Tuned: what short codes may add to each number, for sparing the entropy coder three quarters of
/// its work. They give back part of what flipped signs gain, and so may add more there.
constexpr std::uint64_t kShortAllowance = entropy::kBit / 16;
constexpr std::uint64_t kShortAllowanceWithFlips = entropy::kBit / 10;

/// Steps are narrower at the top of an octave than at its bottom. Offsets blur that pattern, which
/// costs each number up to this many thousandths of a bit.
constexpr std::int64_t kMillibitsOfBlur = 18;
/// Tuned: what fine ranks may waste on a number. On weights they waste a hundredth of a bit.
constexpr std::uint64_t kFineAllowance = entropy::kBit / 50;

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
    squares += std::min(parts * parts, kLargestMiss * kLargestMiss * octave * octave);
  }
  offsets.gain = kMillibitsPerMiss * (squares / std::ssize(totals)) / (octave * octave) -
                 kMillibitsPerOffset / length;
  return offsets;
}

/// Rounds to a number of parts, which then count as `unit`. Offsets that gain nothing are 0.
std::vector<std::uint8_t> round_offsets(const Offsets& offsets, std::int64_t parts,
                                        std::int64_t unit, std::int64_t base) {
  const int shift = std::countr_zero(static_cast<std::uint64_t>(parts));
  std::vector<std::uint8_t> rounded(offsets.parts.size(), static_cast<std::uint8_t>(base));
  for (std::size_t at = 0; offsets.gain > 0 && at < rounded.size(); ++at) {
    rounded[at] =
        static_cast<std::uint8_t>(base + ((offsets.parts[at] + parts / 2) >> shift) * unit);
  }
  return rounded;
}

/// The number of groups is tuned: time against the noise in the order.
entropy::Histogram sample_residuals(const Model& model, wm::Bytes leads, std::size_t groups) {
  entropy::Histogram counts{};
  std::array<std::uint8_t, kGroup + kSlack> predictions;
  // An odd number of groups does not fall in step with the usual row lengths.
  const std::size_t step = (leads.size() / kGroup / groups | 1) * kGroup;
  for (std::size_t first = 0; first < leads.size(); first += step) {
    add_offsets(model, first, wm::Buffer(predictions).first(kGroup));
    for (std::size_t at = 0; at < kGroup; ++at) {
      ++counts[static_cast<std::uint8_t>(leads[first + at] - predictions[at])];
    }
  }
  return counts;
}

/// Gives each run of codes, of either sign by turns, high residuals that are about equally common.
Order fit_order(const entropy::Histogram& residuals, std::size_t steps) {
  // A key is a count above an entry, which settles ties.
  const auto entries = static_cast<std::uint32_t>(2 * steps);
  std::vector<std::uint32_t> keys(entries);
  for (std::uint32_t entry = 0; entry < entries; ++entry) {
    const std::uint32_t count = residuals[sign_and_step_of(entry, steps) + steps];
    assert(count < UINT32_MAX / entries);
    keys[entry] = count * entries + entry;
  }
  std::ranges::sort(keys);
  Order order(entries);
  for (std::size_t rank = 0; rank < entries; ++rank) {
    order[rank % 2 * steps + rank / 2] = static_cast<std::uint8_t>(keys[rank] & (entries - 1));
  }
  return order;
}

using SymbolCounts = std::array<std::uint32_t, kSymbolCount>;

/// A code's symbol lies above `shift` bits.
SymbolCounts count_symbols(const entropy::Histogram& residuals, const Order& order, int shift) {
  const std::size_t steps = order.size() / 2;
  SymbolCounts symbols{};
  for (std::size_t entry = 0; entry < order.size(); ++entry) {
    // Low residuals are their own codes.
    symbols[entry % steps >> shift] += residuals[sign_and_step_of(entry, steps)];
    symbols[(steps + entry % steps) >> shift] +=
        residuals[sign_and_step_of(order[entry], steps) + steps];
  }
  return symbols;
}

/// Whether short codes add less than `allowance` to each number.
bool short_codes_pay(const SymbolCounts& symbols, std::uint64_t allowance) {
  const std::uint64_t total = std::accumulate(symbols.begin(), symbols.end(), std::uint64_t{0});
  const std::uint64_t with = total * kShortBits * entropy::kBit +
                             entropy::ideal_cost(std::span(symbols).first(kRareSymbols));
  return with < entropy::ideal_cost(symbols) + total * allowance;
}

/// Sets the order, and whether there are short codes.
void fit_ranks(Model& model, wm::Bytes leads, std::uint64_t allowance) {
  const entropy::Histogram residuals = sample_residuals(model, leads, 96);
  model.order = fit_order(residuals, order_steps(Method::kRanks));
  model.short_codes =
      short_codes_pay(count_symbols(residuals, model.order, kSymbolShift), allowance);
}

/// Sets the order, and returns whether the codes of each symbol are about equally common.
bool fit_fine_ranks(Model& model, wm::Bytes leads) {
  constexpr std::uint64_t kStoredBits = 4;
  const std::size_t groups = std::clamp<std::size_t>(leads.size() / kGroup / 4, 48, 256);
  const entropy::Histogram residuals = sample_residuals(model, leads, groups);
  model.order = fit_order(residuals, order_steps(Method::kFineRanks));
  const SymbolCounts symbols = count_symbols(residuals, model.order, kFineSymbolShift);
  return sampler::bits_per_symbol(symbols) + kStoredBits * entropy::kBit <
         sampler::bits_per_symbol(residuals) + kFineAllowance;
}

/// Predicts each column's usual sign, and returns whether it did. By chance alone, the square of a
/// column's surplus of one sign averages its height. Each such unit is worth about 1 / (2 ln 2)
/// bits and a flip costs about one, so the signs must lean by clearly more: four is tuned.
bool flip_signs(Model& model, const std::vector<std::uint32_t>& negatives, std::int64_t height) {
  std::int64_t leaning = 0;
  for (const std::int64_t count : negatives) leaning += (2 * count - height) * (2 * count - height);
  if (leaning <= 4 * height * std::ssize(negatives)) return false;
  for (std::size_t column = 0; column < negatives.size(); ++column) {
    if (2 * std::int64_t{negatives[column]} > height) model.columns[column] ^= kSign;
  }
  return true;
}

}  // namespace

std::optional<Model> fit_quickly(wm::Bytes leads, std::size_t row_length, Number number,
                                 Method method) {
  Totals totals = add_up(leads, row_length);
  const auto count = std::ssize(leads);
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
  Offsets rows = find_offsets(totals.rows, width, mean, octave);
  Offsets columns = find_offsets(totals.columns, height, mean, octave);
  if (method == Method::kFineRanks &&
      std::max<std::int64_t>(rows.gain, 0) + std::max<std::int64_t>(columns.gain, 0) <
          kMillibitsOfBlur) {
    rows.gain = columns.gain = 0;
  }
  // Ranks count in steps of a lead. Contexts count in eighths of an octave, and use quarters.
  const bool ranks = method != Method::kContexts;
  const std::int64_t step = ranks ? kParts : octave / 4;
  const std::int64_t unit = ranks ? 1 : 2;
  const std::int64_t base =
      ranks ? (mean + kParts / 2) / kParts - kMeanOctaves * octave / kParts : 8 * mean / octave;

  Model model;
  model.row_length = row_length;
  model.rows = round_offsets(rows, step, unit, base);
  model.columns = padded(round_offsets(columns, step, unit, 0));
  if (!ranks) return model;

  const bool flips = flip_signs(model, totals.negatives, height);
  if (method == Method::kRanks) {
    fit_ranks(model, leads, flips ? kShortAllowanceWithFlips : kShortAllowance);
  } else if (!fit_fine_ranks(model, leads)) {
    return std::nullopt;
  }
  return model;
}

}  // namespace floats
