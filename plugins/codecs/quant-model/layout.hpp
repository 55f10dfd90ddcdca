// Where each block type keeps its codes and scales. The table is part of the wire format, which
// names a layout by its position: add rows at the end and change none.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace quant {

/// Weights are coded in batches of this many. The last batch is padded.
inline constexpr std::size_t kBatch = 256;
/// The weights that pass through all stages together, while they are in the first-level cache. It
/// is not part of the format, and is tuned: calls against room in that cache.
inline constexpr std::size_t kTile = 8192;

/// `width` bits of each code. A run of codes lies in as many consecutive bytes, and the next run in
/// the next bits of the same bytes, until these are full. Q4_0 has a width of 4 and runs of 16:
///
///     byte          0       1            15
///     high nibble   code 16 code 17 ...  code 31
///     low nibble    code 0  code 1  ...  code 15
struct CodeField {
  std::uint8_t offset = 0;
  std::uint8_t width = 0;
  std::uint8_t run = 0;
};

enum class SubScales : std::uint8_t {
  kNone,
  kSigned8,         ///< a byte each
  kSigned6Of8,      ///< two bytes of top bits, then four of nibbles
  kSigned6Of16,     ///< eight bytes of nibbles, then four of top bits
  kScalesAndMins4,  ///< a nibble each
  kScalesAndMins6,  ///< twelve bytes
};

/// What the codes stand for, before scaling.
enum class Levels : std::uint8_t { kEven, kNonLinear, kE2m1 };

struct Layout {
  static constexpr std::uint8_t kAbsent = 255;

  const char* name;
  std::uint32_t bytes;
  std::uint32_t weights;
  std::uint32_t sub_weights;  ///< The weights of a sub-block share a step size.
  CodeField low;
  CodeField high = {};
  std::uint8_t scale_at = 0;
  std::uint8_t min_at = kAbsent;
  SubScales sub_scales = SubScales::kNone;
  std::uint8_t sub_scales_at = 0;
  /// Whether each sub-block's extreme code is taken out. With few levels too many codes tie.
  bool peaks = true;
  Levels levels = Levels::kEven;

  [[nodiscard]] constexpr unsigned bits() const { return low.width + high.width; }
  /// The bits below a code's top nibble, which are stored as they are.
  [[nodiscard]] constexpr unsigned raw_bits() const { return bits() > 4 ? bits() - 4 : 0; }
  /// The bits by which a code falls short of a nibble.
  [[nodiscard]] constexpr int missing_bits() const {
    return std::max(4 - low.width - high.width, 0);
  }
  /// The raw bits of the whole batches among this many weights.
  [[nodiscard]] constexpr std::size_t raw_bytes(std::size_t count) const {
    return count / kBatch * (kBatch - kBatch / sub_weights) * raw_bits() / 8;
  }
  [[nodiscard]] constexpr std::size_t batch_bytes() const { return kBatch / weights * bytes; }
  [[nodiscard]] constexpr std::size_t sub_blocks() const { return weights / sub_weights; }
  [[nodiscard]] constexpr bool has_min() const { return min_at != kAbsent; }
  /// Whether the scale is one E8M0 byte instead of an F16.
  [[nodiscard]] constexpr bool byte_scale() const { return levels == Levels::kE2m1; }
};

// clang-format off
inline constexpr auto kLayouts = [] {
  using enum SubScales;
  using enum Levels;
  constexpr std::uint8_t kNo = Layout::kAbsent;
  return std::to_array<Layout>({
    // name  bytes weights sub  low code     high code     d    min  sub-scales           peaks
    {"q4_0",    18,  32, 32, { 2, 4, 16}, {},              0, kNo},
    {"q4_1",    20,  32, 32, { 4, 4, 16}, {},              0,   2},
    {"q5_0",    22,  32, 32, { 6, 4, 16}, {  2, 1,  1},    0, kNo},
    {"q5_1",    24,  32, 32, { 8, 4, 16}, {  4, 1,  1},    0,   2},
    {"q8_0",    34,  32, 32, { 2, 8, 32}, {},              0, kNo},
    {"q2_k",    84, 256, 16, {16, 2, 32}, {},             80,  82, kScalesAndMins4,   0, false},
    {"q3_k",   110, 256, 16, {32, 2, 32}, {  0, 1, 32},  108, kNo, kSigned6Of16,     96},
    {"q4_k",   144, 256, 32, {16, 4, 32}, {},              0,   2, kScalesAndMins6,   4},
    {"q5_k",   176, 256, 32, {48, 4, 32}, { 16, 1, 32},    0,   2, kScalesAndMins6,   4},
    {"q6_k",   210, 256, 16, { 0, 4, 64}, {128, 2, 32},  208, kNo, kSigned8,        192},
    {"iq4_nl",  18,  32, 32, { 2, 4, 16}, {},              0, kNo, kNone,             0, true,  kNonLinear},
    {"iq4_xs", 136, 256, 32, { 8, 4, 16}, {},              0, kNo, kSigned6Of8,       2, true,  kNonLinear},
    {"mxfp4",   17,  32, 32, { 1, 4, 16}, {},              0, kNo, kNone,             0, false, kE2m1},
  });
}();
// clang-format on

/// A chunk's extent.
struct Shape {
  const Layout& layout;
  std::size_t blocks;
  std::size_t row_blocks;  ///< Divides `blocks`.

  [[nodiscard]] std::size_t weights() const { return blocks * layout.weights; }
  [[nodiscard]] std::size_t sub_blocks() const { return blocks * layout.sub_blocks(); }
  [[nodiscard]] std::size_t row_weights() const { return row_blocks * layout.weights; }
  [[nodiscard]] std::size_t row_sub_blocks() const { return row_blocks * layout.sub_blocks(); }
  [[nodiscard]] std::size_t raw_bytes() const { return layout.raw_bytes(weights() + kBatch - 1); }
};

/// Whole batches of a chunk, at most a tile. Only the chunk's end cuts one short.
struct Piece {
  Piece(const Shape& shape, std::size_t first, std::size_t most)
      : first_block(first / shape.layout.weights),
        blocks(std::min(most / shape.layout.weights, shape.blocks - first_block)),
        first_sub(first_block * shape.layout.sub_blocks()),
        subs(blocks * shape.layout.sub_blocks()),
        weights(blocks * shape.layout.weights),
        padded((weights + kBatch - 1) / kBatch * kBatch) {}

  std::size_t first_block, blocks;
  std::size_t first_sub, subs;
  std::size_t weights, padded;
};

}  // namespace quant
