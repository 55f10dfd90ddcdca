#include <weightmill/plugin.hpp>

#include "codecs/quant-model/codec.hpp"
#include "support/sampler/sampler.hpp"

namespace {

/// With fewer, the tables and states take all that the model saves: the states alone are an eighth
/// of a bit for each of this many.
constexpr std::size_t kFewestWeights = 16384;

constexpr auto kTypes = [] {
  std::array<wm::Type, quant::kLayouts.size()> types{};
  std::ranges::transform(quant::kLayouts, types.begin(), [](const quant::Layout& layout) {
    return wm::Type{layout.name, layout.bytes, layout.weights};
  });
  return types;
}();

const quant::Layout* layout_for(const wm::Type& type) {
  for (const quant::Layout& layout : quant::kLayouts) {
    if (wm::is(type, wm::Type{layout.name, layout.bytes, layout.weights})) return &layout;
  }
  return nullptr;
}

/// Good codes look much like noise too, but real scales keep to a few octaves.
bool is_noise(wm::Bytes blocks, const quant::Layout& layout) {
  const std::size_t high_byte = layout.scale_at + (layout.byte_scale() ? 0 : 1);
  const auto counts = sampler::count_bytes(blocks, layout.bytes, high_byte, 1024);
  return sampler::bits_per_symbol(counts) > 7 * entropy::kBit && sampler::is_noise(blocks);
}

quant::Scratch scratch_of(const wm::Call& call) {
  return [&call](std::size_t size) { return call.scratch(size); };
}

template <class Step>
quant::Progress progress_of(const Step& step) {
  return [&step](std::size_t size) { step.progress(size); };
}

class QuantModel {
 public:
  /// The planes of Q2_K, which has the most, and the entropy coder's tables for 256 contexts.
  static std::uint64_t memory(const wm::Call& /*call*/, std::uint64_t size) {
    return 4 * size + (2 << 20);
  }

  bool encode(wm::Encoder& step) {
    const wm::Stream input = step.input();
    const quant::Layout* layout = layout_for(input.type);
    if (layout == nullptr) return false;
    if (input.bytes.size() / layout->bytes * layout->weights < kFewestWeights) return false;
    if (sampler::favours_matching(input.bytes, layout->bytes)) return false;
    if (is_noise(input.bytes, *layout)) {
      // Declining would only have the next steps copy it about.
      step.emit(input.bytes);
      return true;
    }

    const auto effort = step.text("effort") == "max" ? quant::Effort::kMax : quant::Effort::kFast;
    const wm::Bytes coded = quant::encode(
        {*layout, input.bytes, input.row_bytes, effort, progress_of(step)},
        step.allocate(quant::room_for(input.bytes.size())), encoder_, scratch_of(step));
    if (coded.empty()) return false;
    step.emit(coded);
    return true;
  }

  void decode(wm::Decoder& step) {
    step.header().expect_end();
    step.expect_streams(1);
    const wm::Buffer blocks = step.restored();
    if (step.stream().size() == blocks.size()) return wm::copy(step.stream(), blocks);
    quant::decode(step.wire_version(), step.stream(), blocks, decoder_, scratch_of(step),
                  progress_of(step));
  }

 private:
  entropy::BlockEncoder encoder_;
  entropy::BlockDecoder decoder_;
};

}  // namespace

WEIGHTMILL_PLUGINS(wm::Plugin("quant-model",
                              "Codes ggml's quantised blocks by what their scales predict")
                       .choice("effort", "fast", "fast,max",
                               "max also models each column of weights")
                       .codec<QuantModel>({.wire_version = 2, .types = kTypes}))
