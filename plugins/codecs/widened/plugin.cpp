#include <weightmill/plugin.hpp>

#include "codecs/widened/fit.hpp"
#include "codecs/widened/fixes.hpp"
#include "codecs/widened/glance.hpp"
#include "support/float-types/float_types.hpp"

namespace widened {
namespace {

/// In the order of Number.
constexpr std::array kTypes{float_types::kBf16.type, float_types::kF16.type,
                            float_types::kF32.type};

/// With fewer, there is little to save and too little to sample.
constexpr std::size_t kFewestNumbers = 2048;
constexpr std::size_t kFewestRows = 32;
/// Positions are held in 32 bits.
constexpr std::size_t kLargestChunk = std::size_t{1} << 31;

/// Loads the chunk as the narrowest type that holds it.
Number load_narrowest(const Matrix& matrix, wm::Bytes chunk, std::span<Pattern> patterns) {
  for (const Number number : {Number::kBf16, Number::kF16}) {
    // Nearly every chunk that is not narrow shows it at once.
    if (matrix.type == Number::kF32 &&
        load(matrix, chunk, number, 0, patterns.first(kFewestNumbers)) &&
        load(matrix, chunk, number, 0, patterns)) {
      return number;
    }
  }
  load(matrix, chunk, matrix.type, 0, patterns);
  return matrix.type;
}

class Widened {
 public:
  /// At worst, for 16-bit numbers in groups of 16: the patterns twice, the codes, the fixes with
  /// their contexts, the groups' terms, escapes, and the output.
  static std::uint64_t memory(const wm::Call& /*call*/, std::uint64_t size) {
    return 10 * size + (1 << 20);
  }

  bool encode(wm::Encoder& step) {
    const wm::Stream input = step.input();
    const auto* known =
        std::ranges::find_if(kTypes, [&](auto& one) { return wm::is(input.type, one); });
    if (known == kTypes.end()) return false;
    const auto type = static_cast<Number>(known - kTypes.begin());
    const std::size_t width = width_of(type);
    const std::size_t count = input.bytes.size() / width;
    if (count < kFewestNumbers || input.bytes.size() % width != 0 ||
        input.bytes.size() > kLargestChunk)
      return false;

    const Setting setting{input.row_bytes / width, step.position() / width};
    const std::size_t row = setting.row_length;
    const bool has_columns = row > 1 && count % row == 0 && count / row >= kFewestRows;
    std::vector<Matrix> orders{{type, count, 0}};
    if (has_columns) orders.push_back({type, count, row});
    std::erase_if(orders, [&](const Matrix& one) { return !looks_quantised(one, input.bytes); });
    return !orders.empty() && encode_in_best_order(step, orders, setting);
  }

  void decode(wm::Decoder& step) {
    step.expect_streams(1);
    wm::Cursor in(step.stream(), "the stream");
    const Model model = read_model(step, in, decoder_);
    const Scheme& scheme = model.scheme;
    const std::span patterns = step.scratch<Pattern>(scheme.matrix.count);
    predict(model, patterns);
    apply_fixes(scheme.number, patterns, step, in, decoder_);
    in.expect_end();
    store(scheme.matrix, scheme.number, patterns, step.restored());
  }

 private:
  bool encode_in_best_order(const wm::Encoder& step, const std::vector<Matrix>& orders,
                            const Setting& setting) {
    const wm::Bytes chunk = step.input().bytes;
    std::span patterns = step.scratch<Pattern>(orders.front().count);
    std::span spare = step.scratch<Pattern>(patterns.size());
    std::optional<Finding> best;
    for (const Matrix& matrix : orders) {
      auto finding = survey(matrix, load_narrowest(matrix, chunk, spare), spare, setting);
      // Columns are slower to read.
      if (!finding || (best && finding->bits > best->bits * 15 / 16)) continue;
      best = std::move(finding);
      std::swap(patterns, spare);
    }
    const auto model =
        best ? fit_model(*best, patterns, step.scratch(patterns.size())) : std::nullopt;
    if (!model) return false;

    wm::Builder out;
    write_model(*model, step, encoder_, out);
    predict(*model, spare);
    write_fixes(model->scheme.number, spare, patterns, step, encoder_, out);
    if (out.size() >= chunk.size()) return false;
    wm::copy(out.bytes(), step.output(nullptr, out.size()));
    return true;
  }

  entropy::BlockEncoder encoder_;
  entropy::BlockDecoder decoder_;
};

}  // namespace
}  // namespace widened

WEIGHTMILL_PLUGINS(wm::Plugin("widened",
                              "Recovers the scales and codes of floats that were once quantised")
                       .codec<widened::Widened>({.types = widened::kTypes}))
