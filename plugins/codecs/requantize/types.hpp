// Every type that can be a source or a target. All of this is wire format, but for `fineness`.
#pragma once

#include <algorithm>

#include "codecs/requantize/grid.hpp"
#include "support/float-types/nf4.hpp"
#include "support/ggml/levels.hpp"
#include "support/ggml/types.hpp"

namespace requantize {

/// The format of a plain value or of a scale.
enum class Number : std::uint8_t { kF32, kF16, kBf16, kE4m3, kE8m0, kF64 };

constexpr std::size_t width_of(Number number) {
  constexpr std::array<std::uint8_t, 6> kWidths{4, 2, 2, 1, 1, 8};
  return kWidths[static_cast<std::size_t>(number)];
}

/// What a group's scale follows from.
enum class Statistic : std::uint8_t {
  kMagnitude,      ///< The largest magnitude.
  kExtreme,        ///< The first value of that magnitude, with its sign.
  kRange,          ///< The greatest value less the least, which is also the group's offset.
  kRangeWithZero,  ///< The same, where the least is at most 0.
  kMean,           ///< The mean magnitude.
};

/// The search by which ggml improves a group's scale when it has no importance matrix.
struct Search {
  enum class Kind : std::uint8_t { kNone, kSymmetric, kNonLinear, kDescent, kSquares, kMagnitudes };
  Kind kind = Kind::kNone;
  // Of the last two, which also fit an offset. The trials divide the range into the grid's steps
  // plus `start`, and then a tenth of a step more each time.
  float start = 0;
  int trials = 0;
};

/// The small integers that multiply a block's scale, one for each group.
struct SubScales {
  int count = 0;
  int zero = 0;          ///< The item that stands for 0.
  bool is_odd = false;   ///< Item i stands for 2i + 1.
  float top = 1;         ///< The multiplier that a quantiser gives the block's largest group.
  float resolution = 1;  ///< How many contexts there are for each item.
};

/// How the scales inside a ggml block come about.
struct Scheme {
  int span = 0;   ///< The values that share a scale `d`.
  int group = 0;  ///< The values that share a sub-scale; `span` if there are none.
  Statistic statistic = Statistic::kMagnitude;
  float divisor = 1;  ///< Of the statistic, which gives about the group's scale.
  /// Whether the quantiser chooses codes before it rounds `d` to its format.
  bool is_unrounded = false;
  SubScales subs = {};
  Search search = {};
  std::size_t spare_bytes = 0;  ///< Of a block: what nothing predicts.

  [[nodiscard]] constexpr bool has_offsets() const {
    return statistic == Statistic::kRange || statistic == Statistic::kRangeWithZero;
  }
};

enum class Kind : std::uint8_t {
  kFloats,
  kBlocks,  ///< ggml's, which hold their scales.
  kCodes,   ///< Of 4 or 8 bits, whose scales lie in another tensor.
};

struct Type {
  std::uint8_t id = 0;
  Kind kind = Kind::kFloats;
  wm::Type block = wm::kBytes;
  std::uint32_t fineness = 0;    ///< See wm_measure.
  Number number = Number::kF32;  ///< Of the floats, or of a block's `d`.
  Grid grid = {};
  Scheme scheme = {};
  bool is_high_first = false;  ///< Of two codes in a byte.

  /// Whether its codes come from a codebook, so that rounding gets many of them wrong.
  [[nodiscard]] constexpr bool has_codebook() const { return scheme.subs.is_odd; }
};

namespace table {

constexpr const ggml::Layout& layout(std::string_view label) {
  return *std::ranges::find(ggml::kLayouts, label, &ggml::Layout::label);
}

constexpr Type floats(std::string_view label, Number number, std::uint32_t significant_bits) {
  const ggml::Layout& known = layout(label);
  return {static_cast<std::uint8_t>(known.id()), Kind::kFloats, known.type(), 16 * significant_bits,
          number};
}

/// Scales and clipping take about a quarter of a block's bits from its precision.
constexpr Type blocks(std::string_view label, const Grid& grid, const Scheme& scheme,
                      Number number = Number::kF16) {
  const wm::Type block = layout(label).type();
  return {static_cast<std::uint8_t>(layout(label).id()),
          Kind::kBlocks,
          block,
          12 * 8 * block.block_bytes / block.block_items,
          number,
          grid,
          scheme};
}

constexpr Type codes(std::uint8_t id, const char* name, const Grid& grid, std::uint32_t fineness,
                     bool is_high_first = false) {
  return {id, Kind::kCodes, {name, 1, grid.count == 16 ? 2U : 1U}, fineness, Number::kF32, grid,
          {}, is_high_first};
}

constexpr Grid integers(int count, int zero, Rounding rounding = Rounding::kHalfEven) {
  return {rounding, count, zero, count == 256 ? Spelling::kTwosComplement : Spelling::kRank};
}

constexpr Grid levels(std::span<const float> list, Ties ties = Ties::kDown,
                      Spelling spelling = Spelling::kRank) {
  return {Rounding::kTable, static_cast<int>(list.size()), 0, spelling, ties, list};
}

constexpr Grid minifloats(int bits, int mantissa_bits, int bias, int largest, bool has_minus_zero,
                          Ties ties = Ties::kEven) {
  return {Rounding::kMinifloat,
          1 << bits,
          1 << (bits - 1),
          Spelling::kSignMagnitude,
          ties,
          {},
          mantissa_bits,
          bias,
          largest,
          has_minus_zero};
}

template <std::size_t kCount>
constexpr std::array<float, 2 * kCount> with_signs(const std::array<float, kCount>& magnitudes) {
  std::array<float, 2 * kCount> all{};
  for (std::size_t i = 0; i < kCount; ++i) {
    all[kCount + i] = magnitudes[i];
    all[kCount - 1 - i] = -magnitudes[i];
  }
  return all;
}

// clang-format off
inline constexpr auto kFp4 =
    with_signs<8>({0, 1.0F / 192, 1.0F / 6, 0.25F, 1.0F / 3, 0.5F, 2.0F / 3, 1});
// The codebooks' levels, with the power of two that ggml keeps in the scale.
inline constexpr auto kIq2 = with_signs<3>({1, 3.125F, 5.375F});
inline constexpr auto kIq3Xxs = with_signs<8>({1, 3, 5, 7, 9, 11, 13, 15.5F});
inline constexpr auto kIq3S = with_signs<8>({1, 3, 5, 7, 9, 11, 13, 15});
inline constexpr auto kSigns = with_signs<1>({1});

inline constexpr Grid kE4m3 = minifloats(8, 3, 7, 0x7E, true);
inline constexpr Grid kGgmlE2m1 = minifloats(4, 1, 1, 7, false, Ties::kToZero);
inline constexpr Grid kIq4 = levels(ggml::kNonLinearLevels, Ties::kUp);
inline constexpr SubScales kOdd4{16, 0, true, 31, 2}, kOdd3{8, 0, true, 15, 4};

using enum Rounding;
using enum Statistic;
using enum Search::Kind;

// The divisor of a mean is about that of a codebook's levels, as real weights use them.
inline constexpr std::array kTypes{
  floats("F64", Number::kF64, 53),
  floats("F32", Number::kF32, 24),
  floats("F16", Number::kF16, 11),
  floats("BF16", Number::kBf16, 8),
  Type{127, Kind::kFloats, {"f8_e8m0", 1, 1}, 16, Number::kE8m0},
  //                                            span group statistic     divisor unrounded
  blocks("Q4_0",    integers(16, 8, kHalfUp),     {32,  32,  kExtreme,       -8,   true}),
  blocks("Q4_1",    integers(16, 0, kHalfUp),     {32,  32,  kRange,         15,   true}),
  blocks("Q5_0",    integers(32, 16, kHalfUp),    {32,  32,  kExtreme,       -16,  true}),
  blocks("Q5_1",    integers(32, 0, kHalfUp),     {32,  32,  kRange,         31,   true}),
  blocks("Q8_0",    integers(256, 128, kHalfAway), {32, 32,  kMagnitude,     127,  true}),
  blocks("Q8_1",    integers(256, 128, kHalfAway), {32, 32,  kMagnitude,     127,  true, {}, {}, 2}),
  blocks("Q2_K",    integers(4, 0),               {256, 16,  kRangeWithZero, 3,    false,
                                                   {16, 0, false, 15, 2}, {kMagnitudes, -0.5F, 16}}),
  blocks("Q3_K",    integers(8, 4),               {256, 16,  kExtreme,       -4,   false,
                                                   {64, 32, false, -32, 1}, {kDescent}}),
  blocks("Q4_K",    integers(16, 0),              {256, 32,  kRangeWithZero, 15,   false,
                                                   {64, 0, false, 63, 0.25F}, {kSquares, -1, 21}}),
  blocks("Q5_K",    integers(32, 0),              {256, 32,  kRangeWithZero, 31,   false,
                                                   {64, 0, false, 63, 0.25F}, {kSquares, -0.5F, 16}}),
  blocks("Q6_K",    integers(64, 32),             {256, 16,  kExtreme,       -32,  false,
                                                   {256, 128, false, -128, 0.125F}, {kSymmetric}}),
  blocks("Q8_K",    integers(256, 128),           {256, 256, kExtreme,       -127, true}, Number::kF32),
  blocks("IQ4_NL",  kIq4,                         {32,  32,  kExtreme,       -127, true, {}, {kNonLinear}}),
  blocks("IQ4_XS",  kIq4,                         {256, 32,  kExtreme,       -127, true,
                                                   {64, 32, false, -32, 1}, {kNonLinear}}),
  blocks("IQ1_S",   integers(3, 1),               {256, 32,  kMean,          0.6F, false, kOdd3, {}, 1}),
  blocks("IQ1_M",   integers(3, 1),               {256, 16,  kMean,          0.6F, false, kOdd3, {}, 4}),
  blocks("IQ2_XXS", levels(kIq2),                 {256, 32,  kMean,          2.1F, false, kOdd4}),
  blocks("IQ2_XS",  levels(kIq2),                 {256, 16,  kMean,          2.1F, false, kOdd4}),
  blocks("IQ2_S",   levels(kIq2),                 {256, 16,  kMean,          2.1F, false, kOdd4}),
  blocks("IQ3_XXS", levels(kIq3Xxs),              {256, 32,  kMagnitude,     15.5F, false, kOdd4}),
  blocks("IQ3_S",   levels(kIq3S),                {256, 32,  kMagnitude,     15,   false, kOdd4}),
  blocks("TQ1_0",   integers(3, 1, kHalfAway),    {256, 256, kMagnitude,     1,    true}),
  blocks("TQ2_0",   integers(4, 1, kHalfAway),    {256, 256, kMagnitude,     1,    true}),
  blocks("MXFP4",   kGgmlE2m1,                    {32,  32,  kMagnitude,     4}, Number::kE8m0),
  blocks("NVFP4",   kGgmlE2m1,                    {16,  16,  kMagnitude,     6}, Number::kE4m3),
  blocks("Q1_0",    levels(kSigns, Ties::kUp),              {128, 128, kMean,          1,    true}),
  blocks("Q2_0",    integers(4, 1, kHalfAway),    {64,  64,  kMagnitude,     1,    true}),

  codes(128, "i8",          integers(256, 128),                 90),
  codes(129, "f8_e4m3",     kE4m3,                              70),
  codes(130, "f8_e4m3fnuz", minifloats(8, 3, 8, 0x7F, false),   70),
  codes(131, "f8_e5m2",     minifloats(8, 2, 15, 0x7B, true),   56),
  codes(132, "f8_e5m2fnuz", minifloats(8, 2, 16, 0x7F, false),  56),
  codes(133, "int4",        integers(16, 8),                    48),
  codes(134, "f4",          minifloats(4, 1, 1, 7, true),       50),
  codes(135, "nf4",         levels(float_types::kNf4),          52, true),
  codes(136, "fp4",         levels(kFp4, Ties::kDown, Spelling::kBitsandbytesFp4), 48, true),
  codes(137, "int8",        {kHalfEven, 256, 128},              90),
};
// clang-format on

}  // namespace table

using table::kTypes;

/// Null for an id that is none of these.
constexpr const Type* type_with_id(unsigned id) {
  const auto* found = std::ranges::find(kTypes, id, &Type::id);
  return found != kTypes.end() ? found : nullptr;
}

/// The name must be one of theirs.
constexpr const Type& type_named(std::string_view name) {
  return *std::ranges::find(kTypes, name, [](const Type& type) { return type.block.name; });
}

/// Null unless both the name and the geometry are known.
constexpr const Type* type_of(const wm::Type& block) {
  const auto* found =
      std::ranges::find_if(kTypes, [&](const Type& type) { return wm::is(block, type.block); });
  return found != kTypes.end() ? found : nullptr;
}

}  // namespace requantize
