// Checks and reads a chunk that was coded as a matrix.
#include <optional>

#include "codecs/packed-model/codec.hpp"
#include "codecs/packed-model/predictor.hpp"
#include "codecs/packed-model/symbols.hpp"

namespace packed {
namespace {

/// The states and words, of which a step may read too many before that is noticed.
class NibbleReader {
 public:
  NibbleReader(wm::Cursor& in, std::size_t lanes, const wm::Call& call) {
    for (std::uint32_t& state : states_) state = in.u32();
    const wm::Bytes stored = in.rest();
    const wm::Buffer padded = call.scratch(stored.size() + 2 * lanes);
    wm::copy(stored, padded);
    std::ranges::fill(padded.subspan(stored.size()), 0);
    words_ = padded.data();
    end_ = words_ + stored.size();
  }

  void read(Logits& logits, const std::uint16_t* classes, wm::Buffer nibbles) {
    words_ = decode_nibbles(logits, classes, nibbles, states_, words_);
    if (words_ > end_) wm::damaged("the coded matrix ends too soon");
  }

  void finish() const {
    if (words_ != end_ || std::ranges::count(states_, kLowestState) != kWays) {
      wm::damaged("the coded matrix does not end with the chunk");
    }
  }

 private:
  States states_{};
  const std::uint8_t* words_;
  const std::uint8_t* end_;
};

}  // namespace

void decode_matrix(const wm::Decoder& step, wm::Cursor& in, entropy::BlockDecoder& blocks) {
  const Model model = read_model(in, step.restored().size(), blocks);
  Logits high_logits(model, false);
  high_logits.read(in);
  std::optional<Logits> low_logits;
  if (model.alphabet.bits == 8) low_logits.emplace(model, true).read(in);

  const std::size_t lanes = model.shape.lanes;
  NibbleReader reader(in, lanes, step);
  Predictor predictor(model);
  const wm::Buffer matrix = step.scratch(model.shape.count());
  const wm::Buffer lows = step.scratch(lanes);
  std::uint16_t* classes = step.scratch<std::uint16_t>(lanes).data();
  for (std::size_t first = 0; first < matrix.size(); first += lanes) {
    const wm::Buffer codes = matrix.subspan(first, lanes);
    predictor.classify(classes);
    reader.read(high_logits, classes, codes);
    if (low_logits) {
      predictor.classify_lows(codes.data(), classes);
      reader.read(*low_logits, classes, lows);
      std::ranges::transform(codes, lows, codes.begin(),
                             [](int high, int low) { return high << 4 | low; });
    }
    predictor.learn(codes.data());
  }
  reader.finish();
  const wm::Buffer codes = step.scratch(matrix.size());
  scatter_steps(model.shape, matrix.data(), codes.data());
  pack_codes(model.alphabet, codes.data(), step.restored());
}

}  // namespace packed
