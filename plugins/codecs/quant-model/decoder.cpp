#include <optional>

#include "codecs/quant-model/chunk.hpp"
#include "codecs/quant-model/codec.hpp"
#include "codecs/quant-model/codes.hpp"

namespace quant {
namespace {

Shape read_shape(wm::Cursor& in, std::size_t size) {
  const Layout& layout = kLayouts[in.varint(kLayouts.size() - 1, "the layout")];
  if (size % layout.bytes != 0 || size > kMaxChunkBytes) {
    wm::damaged(size, " bytes are not a chunk of ", layout.name, " blocks");
  }
  const std::size_t blocks = size / layout.bytes;
  const std::size_t row = in.varint(blocks, "the number of blocks in a row");
  if (row == 0 || blocks % row != 0) wm::damaged(blocks, " blocks are not whole rows of ", row);
  return {layout, blocks, row};
}

Axis read_axis(wm::Cursor& in) {
  const Axis axis{static_cast<std::int16_t>(in.u16()), in.u8(), in.u8()};
  if (std::abs(axis.origin) > kMaxOrigin || axis.shift > 15 || axis.count == 0) {
    wm::damaged("an axis of the classes is out of range");
  }
  return axis;
}

class ChunkDecoder {
 public:
  ChunkDecoder(wm::Cursor& in, wm::Buffer blocks, entropy::BlockDecoder& planes,
               const Scratch& scratch, const Progress& progress)
      : in_(in),
        blocks_(blocks),
        planes_(planes),
        scratch_(scratch),
        progress_(progress),
        chunk_(read_shape(in_, blocks.size()), scratch),
        contexts_(allocate(scratch, chunk_.shape.sub_blocks())) {}

  /// Without `coded_nibbles` they are the rest of the input, in their narrow form.
  void run(std::optional<wm::Bytes> coded_nibbles) {
    const Chunk::Visit visit = [&](wm::Buffer plane, const Chunk::Contexts& find) {
      const bool with_contexts = in_.varint(1, "the flag for contexts") != 0;
      const wm::Buffer contexts = contexts_.first(with_contexts ? plane.size() : 0);
      if (with_contexts) find(contexts);
      planes_.decode(in_, contexts, plane);
    };
    chunk_.visit_scales(visit);
    const Classifier classifier = read_classifier();
    const std::vector<Table> tables = nibble_rans::read_tables(in_, classifier.count(), planes_);
    // The number of escapes and their block give the raw bits their slack.
    const wm::Bytes raw = in_.take(chunk_.shape.raw_bytes());
    chunk_.visit_peaks(visit);
    wm::Cursor escapes(read_block(in_.varint(chunk_.peaks.size(), "the number of escapes")),
                       "the list of escapes");
    const std::size_t padded = (chunk_.shape.weights() + kBatch - 1) / kBatch * kBatch;
    nibble_rans::Decoder nibbles(
        chunk_.tables(classifier, tables), coded_nibbles ? *coded_nibbles : in_.rest(), padded,
        coded_nibbles ? nibble_rans::Form::kWide : nibble_rans::Form::kNarrow);
    if (coded_nibbles) in_.expect_end();
    decode_tiles(classifier, raw, escapes, nibbles);
    nibbles.finish();
    escapes.expect_end();
  }

 private:
  wm::Buffer read_block(std::size_t size) {
    const wm::Buffer symbols = scratch_(size);
    planes_.decode(in_, {}, symbols);
    return symbols;
  }

  Classifier read_classifier() {
    Classifier classifier{read_axis(in_), read_axis(in_)};
    if (classifier.count() > kMaxClasses) wm::damaged("there are ", classifier.count(), " classes");
    if (in_.varint(1, "the flag for columns") != 0) {
      classifier.columns.mean_unit = static_cast<std::int16_t>(in_.u16());
      classifier.columns.means = read_block(chunk_.shape.row_weights());
      classifier.columns.spreads = read_block(chunk_.shape.row_weights());
    }
    return classifier;
  }

  void decode_tiles(const Classifier& classifier, wm::Bytes raw, wm::Cursor& escapes,
                    nibble_rans::Decoder& nibbles) const {
    const Layout& layout = chunk_.shape.layout;
    const wm::Buffer tile = scratch_(kTile);
    std::uint8_t* classes = scratch_(kTile).data();
    for (std::size_t first = 0; first < chunk_.shape.weights(); first += kTile) {
      const Piece piece(chunk_.shape, first, kTile);
      const wm::Buffer codes = tile.first(piece.padded);
      std::uint8_t* blocks = &blocks_[piece.first_block * layout.bytes];
      const std::uint8_t* raw_bits = raw.data() + layout.raw_bytes(first);
      chunk_.classify(classifier, piece, classes);
      nibbles.decode(classes, codes,
                     {{{blocks, layout.batch_bytes()}, {raw_bits, layout.raw_bytes(kBatch)}}});
      merge_raw_bits(layout, raw_bits, codes);
      if (layout.peaks) {
        restore_peaks(layout, chunk_.peaks.subspan(piece.first_sub, piece.subs), escapes,
                      codes.data());
      }
      pack_codes(layout, codes.data(), piece.blocks, blocks);
      pack_scales(layout, chunk_.scales, piece.first_block, piece.blocks, blocks);
      progress_((piece.first_block + piece.blocks) * layout.bytes);
    }
  }

  wm::Cursor& in_;
  wm::Buffer blocks_;
  entropy::BlockDecoder& planes_;
  const Scratch& scratch_;
  const Progress& progress_;
  Chunk chunk_;
  wm::Buffer contexts_;
};

}  // namespace

void decode(std::uint32_t version, wm::Bytes coded, wm::Buffer blocks,
            entropy::BlockDecoder& planes, const Scratch& scratch, const Progress& progress) {
  wm::Cursor in(coded, "the coded chunk");
  std::optional<wm::Bytes> nibbles;
  if (version != 1) nibbles = in.take(in.varint(coded.size(), "the size of the nibbles"));
  ChunkDecoder(in, blocks, planes, scratch, progress).run(nibbles);
}

}  // namespace quant
