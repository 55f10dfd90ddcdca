#include "codecs/quant-model/fit.hpp"

#include <numeric>

#include "codecs/quant-model/codes.hpp"
#include "support/entropy/table.hpp"

namespace quant {
namespace {

/// What each code stands for, in 32nds of a nibble's step. The non-linear levels count as even.
std::array<std::int16_t, 256> code_values(const Layout& layout) {
  // Twice the magnitudes of MXFP4's codes. At 24 each they span about what even codes do.
  constexpr std::array kE2m1{0, 1, 2, 3, 4, 6, 8, 12};
  const int middle = layout.has_min() ? 0 : 1 << (layout.bits() - 1);
  std::array<std::int16_t, 256> values{};
  for (int code = 0; code < 1 << layout.bits(); ++code) {
    const int value = layout.byte_scale() ? kE2m1[code % 8] * (code < 8 ? 24 : -24)
                                          : (code - middle) * (32 >> layout.raw_bits());
    values[code] = static_cast<std::int16_t>(value);
  }
  return values;
}

/// Calls `body(column, weight, trust)` for each weight, in 8192nds of the step `typical`. `trust`
/// is 256 times that step over the row's, which makes loud and quiet rows count alike.
template <class Body>
void each_weight(const Chunk& chunk, wm::Bytes blocks, int typical, Body body) {
  const Layout& layout = chunk.shape.layout;
  const auto values = code_values(layout);
  const std::size_t sub_weights = layout.sub_weights;
  std::array<std::uint8_t, kTile> codes{};
  std::size_t column = 0;
  for (std::size_t first = 0; first < chunk.shape.weights(); first += kTile) {
    const Piece piece(chunk.shape, first, kTile);
    unpack_codes(layout, &blocks[piece.first_block * layout.bytes], piece.blocks, codes.data());
    const std::uint8_t* code = codes.data();
    for (std::size_t sub = piece.first_sub; sub < piece.first_sub + piece.subs; ++sub) {
      const int size = power(chunk.subs.steps[sub] - typical + 8 * kOctave);
      const int step = chunk.subs.reversed(chunk.scales, sub) ? -size : size;
      const int centre = chunk.subs.centre(sub);
      const int row_step = chunk.subs.steps[sub] - chunk.subs.levels[sub];
      const std::int64_t trust = power(typical - row_step + 8 * kOctave);
      for (std::size_t at = 0; at < sub_weights; ++at) {
        body(column + at, (values[code[at]] - centre) * step, trust);
      }
      code += sub_weights;
      column += sub_weights;
      if (column == chunk.shape.row_weights()) column = 0;
    }
  }
}

/// The nearest signed byte to a quotient.
std::uint8_t rounded_byte(std::int64_t dividend, std::int64_t divisor) {
  const std::int64_t quotient = (dividend + (dividend < 0 ? -divisor : divisor) / 2) / divisor;
  return static_cast<std::uint8_t>(std::clamp<std::int64_t>(quotient, -127, 127));
}

}  // namespace

Columns fit_columns(const Chunk& chunk, wm::Bytes blocks, const Scratch& scratch) {
  const std::size_t count = chunk.shape.row_weights();
  const std::span<const std::int16_t> steps = chunk.subs.steps;
  const auto typical = static_cast<int>(
      std::accumulate(steps.begin(), steps.end(), std::int64_t{0}) / std::ssize(steps));
  // Means are kept to half a step of a 4-bit code, which is about a seventh of the spread.
  const int finer = chunk.shape.layout.missing_bits();
  const std::int64_t mean_step = 4096 >> finer;
  const Columns columns{scratch(count), scratch(count),
                        static_cast<std::int16_t>(typical + (10 - finer) * kOctave)};

  std::vector<std::int64_t> means(count);
  each_weight(chunk, blocks, typical,
              [&](std::size_t column, int weight, std::int64_t) { means[column] += weight; });
  for (std::size_t column = 0; column < count; ++column) {
    means[column] /= static_cast<std::int64_t>(chunk.shape.blocks / chunk.shape.row_blocks);
    columns.means[column] = rounded_byte(means[column], mean_step);
  }

  std::vector<std::int64_t> spreads(count, 1);
  each_weight(chunk, blocks, typical, [&](std::size_t column, int weight, std::int64_t trust) {
    spreads[column] += std::abs(weight - means[column]) * trust >> 8;
  });
  for (std::int64_t& spread : spreads)
    spread = static_cast<std::int64_t>(entropy::log2_fixed(spread));
  const std::int64_t usual =
      std::accumulate(spreads.begin(), spreads.end(), std::int64_t{0}) / std::ssize(spreads);
  for (std::size_t column = 0; column < count; ++column) {
    columns.spreads[column] = rounded_byte(spreads[column] - usual, entropy::kBit / 8);
  }
  return columns;
}

}  // namespace quant
