#include "codecs/quant-model/chunk.hpp"

#include <cassert>

namespace quant {
namespace {

/// Outliers keep to their columns, and scales and peaks follow them.
Chunk::Contexts by_column(std::size_t row) {
  return [row](wm::Buffer contexts) {
    assert(contexts.size() % row == 0);
    for (std::size_t first = 0; first < contexts.size(); first += row) {
      for (std::size_t at = 0; at < row; ++at) contexts[first + at] = static_cast<std::uint8_t>(at);
    }
  };
}

// The high byte of an F16 is s eeeee mm.
constexpr std::uint8_t kTopOfMantissa = 0x03;
constexpr std::uint8_t kPlaceInFourOctaves = 0x0F;

/// For a low byte, the top of the mantissa: a scale made from BF16 weights has few mantissas.
Chunk::Contexts by_low_bits(wm::Bytes plane, std::uint8_t mask) {
  return [plane, mask](wm::Buffer contexts) { keep_bits(plane, mask, contexts); };
}

}  // namespace

Chunk::Chunk(const Shape& extent, const Scratch& scratch)
    : shape(extent),
      scales(shape, scratch),
      subs(shape, scratch),
      peaks(scratch(shape.layout.peaks ? shape.sub_blocks() : 0)) {}

void Chunk::visit_scales(const Visit& visit) {
  const auto if_present = [&](wm::Buffer plane, const Contexts& contexts) {
    if (!plane.empty()) visit(plane, contexts);
  };
  if_present(scales.scale_high, by_column(shape.row_blocks));
  if_present(scales.scale_low, by_low_bits(scales.scale_high, kTopOfMantissa));
  if_present(scales.min_high, by_low_bits(scales.scale_high, kPlaceInFourOctaves));
  if_present(scales.min_low, by_low_bits(scales.min_high, kTopOfMantissa));
  if_present(scales.sub_scales, by_column(shape.row_sub_blocks()));
  subs.find_steps(scales);
  if_present(scales.sub_mins, [&](wm::Buffer contexts) { subs.predict_mins(contexts); });
  subs.add_mins(scales);
}

void Chunk::visit_peaks(const Visit& visit) const {
  if (!peaks.empty()) visit(peaks, by_column(shape.row_sub_blocks()));
}

void Chunk::classify(const Classifier& classifier, const Piece& piece,
                     std::uint8_t* classes) const {
  const Layout& layout = shape.layout;
  subs.classify(classifier, scales, piece, classes);
  const std::size_t span = classifier.span(layout);
  std::fill(classes + piece.weights / span, classes + piece.padded / span, 0);
  assert(std::all_of(classes, classes + piece.padded / span,
                     [&](std::uint8_t index) { return index < classifier.count(); }));
  if (!classifier.by_weight() || !layout.peaks) return;
  // The code that moves into a peak's place takes its class along.
  const std::size_t last = layout.sub_weights - 1;
  for (const std::uint8_t peak : peaks.subspan(piece.first_sub, piece.subs)) {
    classes[peak & last] = classes[last];
    classes += last + 1;
  }
}

Tables Chunk::tables(const Classifier& classifier, std::span<const Table> by_class) const {
  const Layout& layout = shape.layout;
  return {by_class, classifier.span(layout), layout.peaks ? layout.sub_weights : 0};
}

}  // namespace quant
