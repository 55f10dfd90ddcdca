#include <weightmill/plugin.hpp>

#include "coder.hpp"
#include "support/texture/texture.hpp"
#include "wrap.hpp"

namespace brotli {
namespace {

// Little but Huffman coding with block splitting. Levels 5 to 9 take every chance match and come
// out larger; 10 and 11 weigh them, and so are left to do their work.
void tune_for_symbols(Settings& settings) {
  settings.window_log = BROTLI_MIN_WINDOW_BITS;
  if (settings.level < 10) settings.level = 4;
}

struct Codec {
  static std::uint64_t memory(const wm::Call& call, std::uint64_t size) {
    return Settings::of(call, size).memory();
  }

  static bool encode(wm::Encoder& step) {
    wm::Bytes input = step.input().bytes;
    Settings settings = Settings::of(step, input.size());
    const texture::Texture found = texture::of_input(step);
    if (found == texture::Texture::kNoise) return false;
    if (found == texture::Texture::kSymbols) tune_for_symbols(settings);

    const wm::Buffer out = step.allocate(input.size() - 1);
    wm::Buffer room = out;
    Compressor compressor(settings);
    while (!compressor.run(input, room, BROTLI_OPERATION_FINISH)) {
      if (room.empty()) return false;
    }
    step.emit(out.first(out.size() - room.size()));
    return true;
  }

  static void decode(wm::Decoder& step) {
    step.header().expect_end();
    step.expect_streams(1);
    wm::Bytes input = step.stream();
    wm::Buffer room = step.restored();
    const auto result = Decompressor(Decompressor::Windows::kStandard, UINT64_MAX).run(input, room);
    if (result != BROTLI_DECODER_RESULT_SUCCESS || !input.empty() || !room.empty()) {
      wm::damaged("the brotli data does not hold exactly ", step.restored().size(), " bytes");
    }
  }
};

}  // namespace
}  // namespace brotli

WEIGHTMILL_PLUGINS(
    wm::Plugin("brotli", "Brotli, on chunks or around the whole output")
        .integer("level", 9, {0, 11}, "brotli's quality: higher is smaller and slower")
        .choice("search", "full", texture::kSearchChoices, texture::kSearchHelp)
        .integer("window_log", 22, {10, 24}, "log2 of the window")
        .integer("block_log", 0, {0, 24}, "log2 of an input block, from 16; 0 follows the level")
        .choice("mode", "generic", "generic,text,font", "what the input is expected to be")
        .flag("literal_contexts", true, "predict a literal from the two bytes before it")
        .codec<brotli::Codec>()
        .wrap<brotli::Wrap>())
