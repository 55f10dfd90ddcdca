#include <algorithm>
#include <cassert>
#include <optional>
#include <utility>

#include "codecs/float-model/codec.hpp"
#include "codecs/float-model/fine_ranks.hpp"
#include "codecs/float-model/fit.hpp"
#include "codecs/float-model/leaning.hpp"
#include "codecs/float-model/planes.hpp"
#include "codecs/float-model/predict.hpp"
#include "codecs/float-model/ranks.hpp"
#include "support/sampler/sampler.hpp"

namespace floats {
namespace {

/// Tuned: fewer numbers do not pay for a model.
constexpr std::size_t kFewestModelled = 8192;
/// Tuned: with more than one exception in this many numbers, planes are smaller. An exception of
/// BF16 takes three or four bytes, so this many add about an eighth of a bit to each number.
constexpr std::size_t kNumbersPerException = 256;
/// Tuned: leaning may take one byte more than contexts in this many, for its speed.
constexpr std::size_t kBytesPerLeaningByte = 2500;

// Tuned: a sample and more ways are quicker, and cost a little size.
constexpr entropy::Options kQuick{
    .sample = 16384, .symbols_per_way = 256, .symbols_for_max_ways = 1 << 16};
constexpr entropy::Options kQuickAndFine{
    .sample = 32768, .symbols_per_way = 256, .symbols_for_max_ways = 1 << 16};
constexpr entropy::Options kThorough{.symbols_per_way = 1536, .symbols_for_max_ways = 1 << 19};

/// The chunk in the narrowest type that holds all its values.
struct Numbers {
  Number number;
  wm::Bytes bytes;

  [[nodiscard]] std::size_t width() const { return width_of(number); }
  [[nodiscard]] std::size_t count() const { return bytes.size() / width(); }
};

Numbers narrowest(const wm::Call& call, const Numbers& wide) {
  // Nearly every chunk that is not narrow shows it in its first piece.
  constexpr std::size_t kPiece = 1024;
  wm::Buffer out;
  for (const Number number : {Number::kBf16, Number::kF16}) {
    if (!can_widen(number, wide.number)) continue;
    if (out.empty()) out = call.scratch<std::uint8_t>(2 * wide.count());
    std::size_t at = 0;
    while (at < wide.count() && narrow(wide.number, number, &wide.bytes[at * wide.width()],
                                       std::min(kPiece, wide.count() - at), &out[2 * at])) {
      at += kPiece;
    }
    if (at >= wide.count()) return {number, out};
  }
  return wide;
}

/// Whether the lowest bits, which the model keeps as they are, are as good as random.
bool has_plain_mantissas(const Numbers& numbers) {
  if (numbers.width() == 1) return true;
  // Tuned: the sample's size, and what storing may waste on a number before planes take over.
  constexpr std::size_t kSample = 2048;
  constexpr std::uint64_t kWaste = entropy::kBit / 16;
  constexpr std::size_t kValues = 1 << kLowBitsInSpare;
  entropy::Histogram counts = sampler::count_bytes(numbers.bytes, numbers.width(), 0, kSample);
  for (std::size_t byte = kValues; byte < counts.size(); ++byte)
    counts[byte % kValues] += counts[byte];
  return sampler::bits_per_symbol(std::span(counts).first(kValues)) >
         kLowBitsInSpare * entropy::kBit - kWaste;
}

/// Puts the median exponent 20 octaves above the window's bottom and 12 below its top. The split is
/// tuned: each octave below holds half the numbers of the last, and those above only outliers.
std::uint8_t choose_window(const Numbers& numbers) {
  constexpr std::size_t kSample = 512;
  constexpr int kPairsBelowMedian = 10;
  if (!has_window(numbers.number)) return 0;
  const entropy::Histogram counts =
      sampler::count_bytes(numbers.bytes, numbers.width(), numbers.width() - 1, kSample);
  int median = 0;
  for (std::uint32_t below = 0; median < kMagnitude; ++median) {
    below += counts[median] + counts[median | kSign];
    if (below >= kSample / 2) break;
  }
  return static_cast<std::uint8_t>(
      std::clamp(median - kPairsBelowMedian, 0, kMagnitude + 1 - kWindowPairs));
}

/// Short rows are joined, and numbers without useful rows are given some.
std::size_t choose_row_length(std::size_t given, std::size_t count) {
  constexpr std::size_t kUsual = 256;
  constexpr std::size_t kFewestRows = 16;  // Tuned: with fewer, a column's offset is mostly noise.
  const std::size_t joined = given != 0 && given < kMinRowLength ? kUsual / given * given : given;
  return joined == 0 || joined > std::min(count / kFewestRows, kMaxRowLength) ? kUsual : joined;
}

/// Codes the whole groups of a chunk by a model.
class ModelEncoder {
 public:
  ModelEncoder(const wm::Encoder& call, const Numbers& numbers, Method method,
               entropy::BlockEncoder& coder, wm::Buffer out)
      : call_(call),
        numbers_(numbers),
        method_(method),
        coder_(coder),
        out_(out),
        layout_(numbers.number, method, numbers.count() / kGroup * kGroup),
        window_(choose_window(numbers)),
        leads_(call.scratch<std::uint8_t>(layout_.count + 2 * kSlack).first(layout_.count)) {}

  /// Returns the size written, or nothing if the model does not suit the numbers.
  std::optional<std::size_t> encode(std::size_t row_length, Effort effort) {
    // FP8 is its own leads, and fine ranks leave those as they are.
    const bool is_fine = method_ == Method::kFineRanks;
    if (!is_fine && !take_apart()) return std::nullopt;
    const wm::Bytes leads = is_fine ? numbers_.bytes.first(layout_.count) : leads_;
    const std::optional<Model> model =
        effort.close ? fit_closely(leads, row_length, numbers_.number, effort.rank,
                                   call_.scratch<float>(leads.size()))
                     : fit_quickly(leads, row_length, numbers_.number, method_);
    if (!model) return std::nullopt;
    assert(layout_.size() <= out_.size());
    size_ = layout_.size();
    wm::Builder description;
    description.put(numbers_.bytes.subspan(layout_.count * numbers_.width())).u8(window_);
    write_model(*model, method_, coder_, description);
    if (!put(description.bytes())) return std::nullopt;

    const bool done = method_ == Method::kContexts ? put_in_contexts(*model, effort)
                      : is_fine                    ? put_fine_ranks(*model)
                                                   : put_ranks(*model);
    return done ? std::optional(size_) : std::nullopt;
  }

  [[nodiscard]] Method method() const { return method_; }

 private:
  [[nodiscard]] wm::Buffer tile_at(std::size_t first) const {
    return leads_.subspan(first, std::min(kTile, leads_.size() - first));
  }
  [[nodiscard]] bool has_few_exceptions() const {
    return exceptions_.size() <= layout_.count / kNumbersPerException;
  }
  void pack_spare(std::size_t first, std::size_t count) {
    if (layout_.packed_spare)
      pack(layout_.field, wm::Bytes(spare_).first(count), &out_[layout_.spare_at(first)]);
  }

  bool take_apart() {
    const bool is_input = numbers_.bytes.data() == call_.input().bytes.data();  // Not narrowed.
    for (std::size_t first = 0; first < leads_.size() && has_few_exceptions(); first += kTile) {
      const wm::Buffer leads = tile_at(first);
      split(numbers_.number, window_, &numbers_.bytes[first * numbers_.width()], leads,
            layout_.remainder(out_.data(), first, spare_.data()), first, exceptions_);
      if (method_ == Method::kContexts) pack_spare(first, leads.size());
      if (is_input) report_progress(call_, first + leads.size(), numbers_.width());
    }
    return has_few_exceptions();
  }

  // Each of the following returns false if it gives up, for lack of room or for exceptions.

  bool put(wm::Bytes bytes) {
    if (bytes.size() > out_.size() - size_) return false;
    wm::copy(bytes, out_.subspan(size_));
    size_ += bytes.size();
    return true;
  }

  bool put_block(wm::Bytes symbols, wm::Bytes contexts, const entropy::Options& options) {
    if (entropy::bound(symbols.size()) > out_.size() - size_) return false;
    size_ += coder_.encode(symbols, contexts, out_.subspan(size_), options);
    return true;
  }

  bool put_exceptions() {
    if (!has_few_exceptions()) return false;
    std::ranges::sort(exceptions_);
    exceptions_.erase(std::unique(exceptions_.begin(), exceptions_.end()), exceptions_.end());
    wm::Builder list;
    std::size_t next = 0;
    for (const std::size_t at : exceptions_) {
      list.varint(at - next).put(numbers_.bytes.subspan(at * numbers_.width(), numbers_.width()));
      next = at + 1;
    }
    return put(wm::Builder().sized(list.bytes()).bytes());
  }

  bool put_ranks(const Model& model) {
    const std::size_t shorts =
        std::exchange(size_, size_ + (model.short_codes ? leads_.size() / kShortsPerByte : 0));
    if (size_ > out_.size()) return false;
    const Reordering to_codes(inverse_of(model.order));

    // The symbols that are left for the entropy coder collect at the start of the leads.
    std::uint8_t* end = leads_.data();
    for (std::size_t first = 0; first < leads_.size(); first += kTile) {
      const wm::Buffer leads = tile_at(first);
      add_offsets(model, first, wm::Buffer(predictions_).first(leads.size()));
      rank(to_codes, leads, predictions_.data(),
           layout_.remainder(out_.data(), first, spare_.data()).spare, first, exceptions_);
      if (!has_few_exceptions()) return false;
      pack_spare(first, leads.size());
      end = model.short_codes ? shorten(leads, &out_[shorts + first / kShortsPerByte], end)
                              : end + leads.size();
    }
    *end = 0;  // Fills the last pair of an odd count.
    const std::size_t count = end - leads_.data();
    const wm::Buffer pairs = leads_.first((count + 1) / 2);
    pair_up(leads_.data(), pairs);
    return put_exceptions() && put(wm::Builder().varint(count).bytes()) &&
           put_block(pairs, {}, kQuick);
  }

  bool put_fine_ranks(const Model& model) {
    const Reordering to_codes(inverse_of(model.order));
    const wm::Buffer pairs = leads_.first(layout_.count / 2);
    for (std::size_t first = 0; first < layout_.count; first += kTile) {
      const wm::Bytes numbers = numbers_.bytes.subspan(first, tile_at(first).size());
      add_offsets(model, first, wm::Buffer(predictions_).first(numbers.size()));
      rank_finely(to_codes, numbers, predictions_.data(), &pairs[first / 2],
                  &out_[layout_.spare_at(first)]);
      report_progress(call_, first + numbers.size(), 1);
    }
    return put_exceptions() && put_block(pairs, {}, kQuickAndFine);
  }

  /// Nothing if the method does not suit the numbers. It overwrites `contexts`.
  wm::Builder code_leaning(const Model& model, wm::Buffer contexts) {
    if (numbers_.width() == 1 || leads_.size() < kFewestLeaning) return {};
    const wm::Buffer residuals = call_.scratch<std::uint8_t>(leads_.size());
    wm::copy(leads_, residuals);
    for (std::size_t first = 0; first < leads_.size(); first += kTile) {
      const std::size_t size = tile_at(first).size();
      predict_leaning(model, first, wm::Buffer(predictions_).first(size), &contexts[first]);
      subtract(residuals.subspan(first, size), predictions_.data());
    }
    wm::Builder coded;
    if (!encode_leaning(call_, residuals, contexts.data(), !model.means.empty(), coder_, coded))
      coded.clear();
    return coded;
  }

  /// A close fit takes the method of leaning instead, if that is about as small.
  bool put_in_contexts(const Model& model, Effort effort) {
    const wm::Buffer contexts = call_.scratch<std::uint8_t>(leads_.size() + kSlack);
    const wm::Builder leaning = effort.close ? code_leaning(model, contexts) : wm::Builder();
    for (std::size_t first = 0; first < leads_.size(); first += kTile) {
      const wm::Buffer leads = tile_at(first);
      predict_in_context(model, numbers_.number, first,
                         wm::Buffer(predictions_).first(leads.size()), &contexts[first]);
      subtract(leads, predictions_.data());
    }
    if (!put_exceptions()) return false;
    const std::size_t start = size_;
    if (!put_block(leads_, contexts.first(leads_.size()), effort.close ? kThorough : kQuick))
      return false;
    if (leaning.size() == 0 || start + leaning.size() > size_ + size_ / kBytesPerLeaningByte)
      return true;
    method_ = Method::kLeaning;
    size_ = start;
    return put(leaning.bytes());
  }

  const wm::Encoder& call_;
  Numbers numbers_;
  Method method_;
  entropy::BlockEncoder& coder_;
  wm::Buffer out_;
  std::size_t size_ = 0;  ///< How much of `out_` is written.
  RawLayout layout_;
  std::uint8_t window_;
  wm::Buffer leads_;
  std::vector<std::uint32_t> exceptions_;
  alignas(64) std::array<std::uint8_t, kTile> spare_{};
  alignas(64) std::array<std::uint8_t, kTile + kSlack> predictions_{};
};

/// What planes would take for FP8, whose zeros and subnormals can mislead a model. The 32nd of a
/// bit is tuned: it lets the model have the chunks where the sample's error could decide.
std::size_t plain_size(const Numbers& numbers) {
  if (numbers.width() != 1) return numbers.bytes.size();
  const std::size_t sample = std::clamp<std::size_t>(numbers.count() / 8, 4096, 16384);
  const std::uint64_t bits =
      sampler::bits_per_symbol(sampler::count_bytes(numbers.bytes, 1, 0, sample));
  return numbers.count() * (bits + entropy::kBit / 32) / (8 * entropy::kBit);
}

/// The methods with a model, in the order in which they are tried.
std::vector<Method> methods_for(Number number, Effort effort) {
  if (effort.close || number == Number::kE5M2) return {Method::kContexts};
  if (number == Number::kE4M3) return {Method::kFineRanks, Method::kContexts};
  return {Method::kRanks};
}

}  // namespace

Header encode(const wm::Encoder& step, Number type, Effort effort, entropy::BlockEncoder& coder) {
  const wm::Stream input = step.input();
  const Numbers numbers = narrowest(step, {type, input.bytes});
  if (numbers.number == type && sampler::is_noise(input.bytes)) {
    step.emit(input.bytes);
    return {type, type, Method::kStored};
  }

  // The extra is room for a model beside symbols that turn out not to shrink.
  const wm::Buffer out = step.allocate(planes_bound(numbers.bytes.size()) + numbers.count() / 2);
  if (numbers.count() >= kFewestModelled && has_plain_mantissas(numbers)) {
    const std::size_t row_length =
        choose_row_length(input.row_bytes / width_of(type), numbers.count());
    for (const Method method : methods_for(numbers.number, effort)) {
      ModelEncoder encoder(step, numbers, method, coder, out);
      const std::optional<std::size_t> size = encoder.encode(row_length, effort);
      if (size && *size < plain_size(numbers)) {
        step.emit(out.first(*size));
        return {type, numbers.number, encoder.method()};
      }
    }
  }
  step.emit(out.first(encode_planes(step, numbers.number, numbers.bytes, coder, out)));
  return {type, numbers.number, Method::kPlanes};
}

}  // namespace floats
