// Sorts weights into classes whose codes are distributed alike, from scales alone.
//
// Two numbers describe a distribution. Its centre is the code that stands for the mean weight, in
// 32nds of a nibble's step. Its level is the logarithm of the step size over the weights' spread:
// the higher it is, the closer the codes crowd around the centre.
//
// Products become sums, since scales are held as logarithms. The bits below a number's highest
// stand in for the fraction, as they do in a float:
//
//     logarithm   | place of the highest bit | the next five bits |
#pragma once

#include "codecs/quant-model/scales.hpp"

namespace quant {

inline constexpr std::size_t kMaxClasses = 256;
/// Of a sub-scale, and of an F16's high byte.
inline constexpr std::uint8_t kSignBit = 0x80;
/// This keeps all sums within 16 bits.
inline constexpr int kMaxOrigin = 8192;
/// The unit of logarithms is a 32nd of an octave.
inline constexpr int kOctaveBits = 5;
inline constexpr int kOctave = 1 << kOctaveBits;

/// Thirteen octaves, so that four times a power fits 16 signed bits.
inline constexpr auto kPowers = [] {
  std::array<std::int16_t, std::size_t{13} * kOctave> table{};
  double exact = 1;
  for (std::int16_t& entry : table) {
    entry = static_cast<std::int16_t>(static_cast<int>(2 * exact + 1) / 2);
    exact *= 1.0218971486541166;  // 2^(1/32)
  }
  return table;
}();

/// round(2^(exponent / 32)), kept from 1 to 8016.
constexpr std::int16_t power(int exponent) {
  return kPowers[std::clamp<int>(exponent, 0, kPowers.size() - 1)];
}

/// Cuts numbers into `count` buckets, 2^shift wide. The first and last are open-ended.
struct Axis {
  std::int16_t origin = 0;
  std::uint8_t shift = 0;
  std::uint8_t count = 1;
};

/// A signed byte for each column of weights, or empty.
struct Columns {
  wm::Buffer means;
  wm::Buffer spreads;  ///< In eighths of an octave.
  std::int16_t mean_unit = 0;
};

struct Classifier {
  Axis centre;  ///< Cuts centres if there are columns, and otherwise their logarithms.
  Axis level;
  Columns columns = {};

  [[nodiscard]] std::size_t count() const { return std::size_t{centre.count} * level.count; }
  [[nodiscard]] bool by_weight() const { return !columns.means.empty(); }
  /// The weights that share a class.
  [[nodiscard]] std::size_t span(const Layout& layout) const {
    return by_weight() ? 1 : layout.sub_weights;
  }
};

/// Copies a plane but for the bits outside `mask`. Both need slack.
void keep_bits(wm::Bytes plane, std::uint8_t mask, wm::Buffer kept);

/// What the scales say about each sub-block, as logarithms.
struct SubBlocks {
  SubBlocks(const Shape& chunk, const Scratch& scratch);

  /// Needs every plane but the sub-blocks' mins.
  void find_steps(const Scales& scales);
  /// For each sub-block, the size of min that would centre its codes, in 16 buckets.
  void predict_mins(wm::Buffer buckets) const;
  void add_mins(const Scales& scales);

  [[nodiscard]] int centre(std::size_t sub) const {
    return centres.empty() ? 0 : power(centres[sub]);
  }
  /// Whether a higher code stands for a lower weight.
  [[nodiscard]] bool reversed(const Scales& scales, std::size_t sub) const {
    if (shape.layout.byte_scale()) return false;
    if (scales.sub_scales.empty()) return scales.scale_high[sub] >= kSignBit;
    const std::size_t block = sub / (shape.layout.sub_weights == 16 ? 16 : 8);
    return (scales.scale_high[block] ^ scales.sub_scales[sub]) >= kSignBit;
  }
  /// The classes of a piece's sub-blocks, or those of their weights.
  void classify(const Classifier& classifier, const Scales& scales, const Piece& piece,
                std::uint8_t* classes) const;

  Shape shape;
  std::span<std::int16_t> steps;
  std::span<std::int16_t> levels;   ///< Steps less their mean over the row.
  std::span<std::int16_t> centres;  ///< Empty if the layout has no mins.
};

}  // namespace quant
