#include "codecs/quant-model/codec.hpp"
#include "codecs/quant-model/codes.hpp"
#include "codecs/quant-model/fit.hpp"

namespace quant {
namespace {

/// Fast tables are fitted to about this many weights, in runs of kSampleRun, and to twice as many
/// where mins make for more classes. Tuned: time against fit.
constexpr std::size_t kSampleWeights = std::size_t{1} << 17;
constexpr std::size_t kSampleRun = 1024;
/// Small tables stay in the first-level cache, and many ways keep short planes fast.
constexpr entropy::Options kFastPlanes{.precision = 10, .sample = 1 << 14, .symbols_per_way = 128};
/// Tuned: with fewer rows, columns cost more than they tell.
constexpr std::size_t kFewestRows = 64;
/// Tuned: fewer sub-blocks have no telling mean.
constexpr std::size_t kFewestSubsInRow = 8;
/// Tuned: classes by weight decode at a third of the speed, which one byte in this many has to pay
/// for.
constexpr std::size_t kBytesPerSlowByte = 2000;

constexpr std::size_t kLongestVarint = 10;

// Eighths and quarters of an octave. Outliers make the range above the mean the longer one. The
// ranges are tuned, within the 256 classes that both axes share, and each chunk stores its own.
constexpr Axis kFineLevels{.origin = -64, .shift = 2, .count = 48};
constexpr Axis kCoarseLevels{.origin = -48, .shift = 3, .count = 16};

/// A chunk counts as one row if its rows are unknown, or too short to have a telling mean.
Shape shape_of(const Job& job) {
  const Layout& layout = job.layout;
  const bool rows = job.row_bytes % layout.bytes == 0 &&
                    job.row_bytes / layout.bytes * layout.sub_blocks() >= kFewestSubsInRow &&
                    job.blocks.size() % job.row_bytes == 0;
  return {layout, job.blocks.size() / layout.bytes,
          (rows ? job.row_bytes : job.blocks.size()) / layout.bytes};
}

/// `count` buckets of centres, 2^shift wide for a 4-bit code, around the middle code.
Axis centre_axis(const Layout& layout, int shift, std::uint8_t count) {
  // Half the range of the codes, less half a code's step, in 32nds of a nibble's step.
  const int middle =
      layout.has_min() ? (256 >> layout.missing_bits()) - (16 >> layout.raw_bits()) : 0;
  shift -= layout.missing_bits();
  return {static_cast<std::int16_t>(middle - (count << shift) / 2),
          static_cast<std::uint8_t>(shift), count};
}

/// The classes for when only scales move the centre. Its logarithm is near 253 (code 7.5), or near
/// 180 (code 1.5) with two bits.
Classifier plain_classifier(const Layout& layout) {
  if (!layout.has_min()) return {{}, kFineLevels};
  if (layout.missing_bits() != 0) return {{.origin = 120, .shift = 3, .count = 16}, kCoarseLevels};
  return {{.origin = 220, .shift = 2, .count = 16}, kCoarseLevels};
}

/// Fills a buffer, and remembers if something did not fit.
class Output {
 public:
  explicit Output(wm::Buffer room) : room_(room) {}

  /// Empty if there is no room.
  wm::Buffer reserve(std::size_t size) {
    full_ = full_ || size > room_.size() - size_;
    if (full_) return {};
    size_ += size;
    return room_.subspan(size_ - size, size);
  }
  void put(wm::Bytes bytes) {
    const wm::Buffer room = reserve(bytes.size());
    if (!full_) wm::copy(bytes, room);
  }
  void put(const wm::Builder& fields) { put(fields.bytes()); }

  [[nodiscard]] bool has_room(std::size_t size) const {
    return !full_ && size <= room_.size() - size_;
  }
  [[nodiscard]] bool full() const { return full_; }
  [[nodiscard]] wm::Bytes bytes() const { return room_.first(full_ ? 0 : size_); }

 private:
  wm::Buffer room_;
  std::size_t size_ = 0;
  bool full_ = false;
};

class ChunkEncoder {
 public:
  /// The nibbles grow down from the end of their room, and the other fields up from there.
  ChunkEncoder(const Job& job, wm::Buffer room, entropy::BlockEncoder& planes,
               const Scratch& scratch)
      : job_(job),
        layout_(job.layout),
        nibble_room_(room.first(room.size() - job.blocks.size())),
        out_(room.last(job.blocks.size())),
        planes_(planes),
        scratch_(scratch),
        chunk_(shape_of(job), scratch),
        contexts_(allocate(scratch, chunk_.shape.sub_blocks())) {}

  wm::Bytes run() {
    if (layout_.raw_bits() != 0 && !raw_bits_are_noise()) return {};
    out_.put(wm::Builder().varint(&layout_ - kLayouts.data()).varint(chunk_.shape.row_blocks));
    for (std::size_t first = 0; first < chunk_.shape.weights(); first += kTile) {
      const Piece piece(chunk_.shape, first, kTile);
      unpack_scales(layout_, blocks_of(piece), piece.first_block, piece.blocks, chunk_.scales);
      job_.progress((piece.first_block + piece.blocks) * layout_.bytes);
    }
    const Chunk::Visit visit = std::bind_front(&ChunkEncoder::write_plane, this);
    chunk_.visit_scales(visit);
    const Model model = choose_model();
    write_classifier(model.classifier);
    const auto [map, changes] = describe_tables(model.tables.by_class);
    out_.put(map);
    out_.put(code_block(changes));
    const wm::Bytes nibbles = write_codes(model);
    if (nibbles.empty()) return {};
    chunk_.visit_peaks(visit);
    out_.put(wm::Builder().varint(escaped_.size()));
    out_.put(code_block(escaped_));
    return out_.full() ? wm::Bytes() : join(nibbles);
  }

 private:
  struct Model {
    Classifier classifier;
    nibble_rans::FittedTables tables;
  };

  [[nodiscard]] const std::uint8_t* blocks_of(const Piece& piece) const {
    return &job_.blocks[piece.first_block * layout_.bytes];
  }

  /// Leaves a piece's codes in `codes_`, notes its peaks, and returns its escapes.
  wm::Bytes unpack(const Piece& piece) {
    unpack_codes(layout_, blocks_of(piece), piece.blocks, codes_.data());
    std::fill(codes_.begin() + piece.weights, codes_.begin() + piece.padded, 0);
    if (!layout_.peaks) return {};
    const wm::Buffer peaks = chunk_.peaks.subspan(piece.first_sub, piece.subs);
    return {escapes_.data(), take_peaks(layout_, codes_.data(), peaks, escapes_.data())};
  }

  /// Goes on to leave the nibbles in `codes_` and the raw bits at `raw`, which has slack.
  wm::Bytes take_apart(const Piece& piece, std::uint8_t* raw) {
    const wm::Bytes escapes = unpack(piece);
    split_raw_bits(layout_, std::span(codes_).first(piece.padded), raw);
    return escapes;
  }

  /// Pruned weights, and those that were coarser once, favour single codes. Storing their raw bits
  /// would waste more than the model saves over counting bytes, which is about a fifth of a bit.
  bool raw_bits_are_noise() {
    entropy::Histogram codes{};
    Counts nibbles{};
    std::uint64_t total = 0;
    constexpr std::size_t kSampledBatches = 32;
    const std::size_t stride = (chunk_.shape.weights() / kBatch / kSampledBatches | 1) * kBatch;
    for (std::size_t first = 0; first < chunk_.shape.weights(); first += stride) {
      const Piece piece(chunk_.shape, first, kBatch);
      unpack(piece);
      for (const std::uint8_t code : std::span(codes_).first(piece.weights)) {
        ++codes[code];
        ++nibbles[code >> layout_.raw_bits()];
      }
      total += piece.weights;
    }
    const std::uint64_t stored = total * (layout_.raw_bits() * entropy::kBit - entropy::kBit / 5);
    return entropy::ideal_cost(nibbles) + stored < entropy::ideal_cost(codes);
  }

  /// Counts the nibbles of every `stride`th run by the classes of each classifier.
  std::vector<Model> fit_models(std::span<const Classifier> classifiers, std::size_t stride) {
    std::vector<std::array<Counts, kMaxClasses>> counts(classifiers.size());
    std::array<std::uint8_t, kSampleRun / 2 + kRawSlack> unused_raw{};
    for (std::size_t first = 0; first < chunk_.shape.weights(); first += stride * kSampleRun) {
      const Piece piece(chunk_.shape, first, kSampleRun);
      take_apart(piece, unused_raw.data());
      for (std::size_t index = 0; index < classifiers.size(); ++index) {
        chunk_.classify(classifiers[index], piece, classes_.data());
        count_nibbles(chunk_.tables(classifiers[index], {}), std::span(codes_).first(piece.padded),
                      classes_.data(), counts[index].data());
      }
    }
    std::vector<Model> models;
    for (const Classifier& classifier : classifiers) {
      const auto used = std::span(counts[models.size()]).first(classifier.count());
      models.push_back(
          {classifier, nibble_rans::fit_tables(used, stride, 16 >> layout_.missing_bits())});
    }
    return models;
  }

  Model choose_model() {
    const Shape& shape = chunk_.shape;
    const Classifier plain = plain_classifier(layout_);
    if (job_.effort == Effort::kFast) {
      const std::size_t sample = kSampleWeights * (layout_.has_min() ? 2 : 1);
      return fit_models({&plain, 1}, shape.weights() / sample | 1).front();
    }
    if (shape.blocks / shape.row_blocks < kFewestRows) return fit_models({&plain, 1}, 1).front();

    const Columns columns = fit_columns(chunk_, job_.blocks, scratch_);
    const Columns spreads{scratch_(shape.row_weights()), columns.spreads};
    std::ranges::fill(spreads.means, 0);
    const Axis centres = layout_.has_min() ? centre_axis(layout_, 4, 16) : Axis{};
    const std::array classifiers{plain, Classifier{centres, plain.level, spreads},
                                 Classifier{centre_axis(layout_, 4, 16), kCoarseLevels, columns},
                                 Classifier{centre_axis(layout_, 5, 16), kCoarseLevels, columns}};
    std::vector<Model> models = fit_models(classifiers, 1);
    for (Model& model : std::span(models).subspan(1)) {
      model.tables.cost += job_.blocks.size() / kBytesPerSlowByte +
                           code_block(model.classifier.columns.means).size() +
                           code_block(model.classifier.columns.spreads).size();
    }
    return std::ranges::min(models, {}, [](const Model& model) { return model.tables.cost; });
  }

  /// The result lasts until the next call.
  wm::Bytes code_block(wm::Bytes symbols, wm::Bytes contexts = {}) {
    if (block_.size() < entropy::bound(symbols.size())) {
      block_ = scratch_(entropy::bound(std::max(symbols.size(), contexts_.size())));
    }
    const entropy::Options options =
        job_.effort == Effort::kFast ? kFastPlanes : entropy::Options();
    return block_.first(planes_.encode(symbols, contexts, block_, options));
  }

  void write_plane(wm::Buffer plane, const Chunk::Contexts& find) {
    const Scales& scales = chunk_.scales;
    // These two contexts save 0.4% to 0.7% of the input; the others seldom a quarter of that.
    const bool telling = plane.data() == scales.sub_mins.data() ||
                         (plane.data() == scales.scale_low.data() && scales.sub_scales.empty());
    wm::Buffer contexts =
        contexts_.first(telling || job_.effort == Effort::kMax ? plane.size() : 0);
    if (!contexts.empty()) find(contexts);
    if (job_.effort == Effort::kMax &&
        code_block(plane).size() <= code_block(plane, contexts).size()) {
      contexts = {};
    }
    out_.put(wm::Builder().varint(contexts.empty() ? 0 : 1));
    out_.put(code_block(plane, contexts));
  }

  void write_classifier(const Classifier& classifier) {
    wm::Builder fields;
    for (const Axis& axis : {classifier.centre, classifier.level}) {
      fields.u16(axis.origin).u8(axis.shift).u8(axis.count);
    }
    out_.put(fields.varint(classifier.by_weight() ? 1 : 0));
    if (!classifier.by_weight()) return;
    out_.put(wm::Builder().u16(classifier.columns.mean_unit));
    out_.put(code_block(classifier.columns.means));
    out_.put(code_block(classifier.columns.spreads));
  }

  /// Writes the raw bits, notes peaks and escapes, and returns the coded nibbles: none if there is
  /// no room.
  wm::Bytes write_codes(const Model& model) {
    const wm::Buffer raw = out_.reserve(chunk_.shape.raw_bytes());
    if (!out_.has_room(kRawSlack)) return {};
    nibble_rans::Encoder nibbles(chunk_.tables(model.classifier, model.tables.by_class),
                                 nibble_room_.subspan(kLongestVarint));
    // rANS runs backwards, so the escapes fill their room from its end.
    const wm::Buffer escapes = scratch_(chunk_.peaks.size());
    std::size_t count = 0;
    for (std::size_t tile = (chunk_.shape.weights() + kTile - 1) / kTile; tile-- != 0;) {
      const Piece piece(chunk_.shape, tile * kTile, kTile);
      std::uint8_t* bits = raw.data() + layout_.raw_bytes(tile * kTile);
      std::uint8_t* slack = bits + layout_.raw_bytes(piece.padded);
      std::array<std::uint8_t, kRawSlack> kept{};
      std::copy_n(slack, kRawSlack, kept.begin());
      const wm::Bytes escaped = take_apart(piece, bits);
      std::ranges::copy(kept, slack);
      count += escaped.size();
      wm::copy(escaped, escapes.last(count));
      chunk_.classify(model.classifier, piece, classes_.data());
      const std::size_t next = (tile == 0 ? 0 : tile - 1) * kTile;
      const nibble_rans::Ahead ahead{
          {{&job_.blocks[next / layout_.weights * layout_.bytes], layout_.batch_bytes()},
           {raw.data() + layout_.raw_bytes(next), layout_.raw_bytes(kBatch)}}};
      if (!nibbles.prepend(std::span(codes_).first(piece.padded), classes_.data(), ahead))
        return {};
    }
    escaped_ = escapes.last(count);
    return nibbles.finish();
  }

  /// Puts the size of the nibbles before them. Returns nothing if the whole has not shrunk.
  wm::Bytes join(wm::Bytes nibbles) {
    wm::Builder size;
    size.varint(nibbles.size());
    const wm::Buffer start = nibble_room_.last(size.size() + nibbles.size());
    wm::copy(size.bytes(), start);
    const std::size_t total = start.size() + out_.bytes().size();
    return {start.data(), total < job_.blocks.size() ? total : 0};
  }

  const Job& job_;
  const Layout& layout_;
  wm::Buffer nibble_room_;
  Output out_;
  entropy::BlockEncoder& planes_;
  const Scratch& scratch_;
  Chunk chunk_;
  wm::Buffer contexts_;
  wm::Buffer block_;
  wm::Bytes escaped_;
  alignas(64) std::array<std::uint8_t, kTile> codes_{};
  alignas(64) std::array<std::uint8_t, kTile> classes_{};
  std::array<std::uint8_t, kTile / 16> escapes_{};
};

}  // namespace

std::size_t room_for(std::size_t size) {
  return kLongestVarint + 2 * size + nibble_rans::Encoder::room_for(kTile);
}

wm::Bytes encode(const Job& job, wm::Buffer room, entropy::BlockEncoder& planes,
                 const Scratch& scratch) {
  const std::size_t size = job.blocks.size();
  if (size == 0 || size % job.layout.bytes != 0 || size > kMaxChunkBytes) return {};
  return ChunkEncoder(job, room, planes, scratch).run();
}

}  // namespace quant
