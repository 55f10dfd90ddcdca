#include <weightmill/plugin.hpp>

#include "coder.hpp"
#include "support/texture/texture.hpp"
#include "wrap.hpp"

namespace xz {
namespace {

/// No match reaches back further than the input is long, so the header needs no dictionary size.
lzma_options_lzma decoder_options(std::uint64_t size) {
  lzma_options_lzma settings{};
  settings.dict_size = dictionary_for(size);
  return settings;
}

// The range coder on literals alone, as nearly as LZMA2 allows: the least search, and the parser
// that weighs each match against its literals.
void tune_for_symbols(lzma_options_lzma& settings) {
  settings.dict_size = LZMA_DICT_SIZE_MIN;
  settings.mode = LZMA_MODE_NORMAL;
  settings.mf = LZMA_MF_HC4;
  settings.nice_len = 64;
  settings.depth = 1;
}

class Codec {
 public:
  static std::uint64_t memory(const wm::Call& call, std::uint64_t size) {
    lzma_options_lzma encoding = options(call, size);
    lzma_options_lzma decoding = decoder_options(size);
    return lzma_raw_encoder_memusage(chain(encoding).data()) +
           lzma_raw_decoder_memusage(chain(decoding).data());
  }

  bool encode(wm::Encoder& step) {
    wm::Bytes input = step.input().bytes;
    lzma_options_lzma settings = options(step, input.size());
    const texture::Texture found = texture::of_input(step);
    if (found == texture::Texture::kNoise) return false;
    if (found == texture::Texture::kSymbols) tune_for_symbols(settings);

    check_start(lzma_raw_encoder(encoder_.stream(), chain(settings).data()));
    const wm::Buffer out = step.allocate(input.size() - 1);
    wm::Buffer room = out;
    const lzma_ret result = finish(encoder_, input, room);
    if (result == LZMA_BUF_ERROR) return false;
    if (result != LZMA_STREAM_END) wm::fail(WM_FAULT, "liblzma failed (", int{result}, ")");
    step.emit(out.first(out.size() - room.size()));
    return true;
  }

  void decode(wm::Decoder& step) {
    step.header().expect_end();
    step.expect_streams(1);
    wm::Bytes input = step.stream();
    wm::Buffer room = step.restored();
    lzma_options_lzma settings = decoder_options(room.size());
    check_start(lzma_raw_decoder(decoder_.stream(), chain(settings).data()));
    const lzma_ret result = finish(decoder_, input, room);
    if (result != LZMA_STREAM_END && result != LZMA_BUF_ERROR) fail_decoding(result);
    if (result != LZMA_STREAM_END || !input.empty() || !room.empty()) {
      wm::damaged("the xz data does not hold exactly ", step.restored().size(), " bytes");
    }
  }

 private:
  static lzma_ret finish(Coder& coder, wm::Bytes& input, wm::Buffer& output) {
    lzma_ret result = LZMA_OK;
    while (result == LZMA_OK) result = coder.run(input, output, LZMA_FINISH);
    return result;
  }

  Coder encoder_;
  Coder decoder_;
};

}  // namespace
}  // namespace xz

WEIGHTMILL_PLUGINS(
    wm::Plugin("xz", "LZMA2, on chunks or around the whole output")
        .integer("level", 6, {0, 9}, "higher is smaller and slower")
        .flag("extreme", false, "the slower variant of the level")
        .choice("search", "full", texture::kSearchChoices, texture::kSearchHelp)
        .integer("lc", 3, {0, 4}, "bits of the previous byte that predict a literal")
        .integer("lp", 0, {0, 4}, "bits of the position that predict a literal; lc + lp <= 4")
        .integer("pb", 2, {0, 4}, "bits of the position that predict a match")
        .integer("dictionary_kib", 0, {0, 1536 << 10}, "the dictionary; 0 follows the level")
        .choice("mode", "auto", "auto,fast,normal", "the parser; auto follows the level")
        .choice("match_finder", "auto", "auto,hc3,hc4,bt2,bt3,bt4", "auto follows the level")
        .integer("nice_length", 0, {0, 273}, "a good enough match; 0 follows the level")
        .integer("depth", 0, {0, 1 << 20}, "the tries for a match; 0 follows the level")
        .integer("block_mib", 0, {0, 4096},
                 "MiB that a thread of the wrap takes; 0 is three dictionaries")
        .codec<xz::Codec>()
        .wrap<xz::Wrap>())
