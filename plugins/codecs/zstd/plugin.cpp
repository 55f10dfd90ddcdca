#include <weightmill/plugin.hpp>

#include <algorithm>

#include "settings.hpp"
#include "support/texture/texture.hpp"
#include "wrap.hpp"

namespace zstd {
namespace {

using texture::Texture;

// Huffman coding of nearly all bytes as literals. The fast matcher strides so far that it finds
// long runs and little else, and takes next to no time.
void configure_for_symbols(ZSTD_CCtx* context) {
  constexpr int kStride = 512;
  set(context, ZSTD_c_compressionLevel, 1);
  set(context, ZSTD_c_targetLength, kStride);
  set(context, ZSTD_c_minMatch, 7);
  set(context, ZSTD_c_hashLog, 12);
  set(context, ZSTD_c_literalCompressionMode, 1);  // A stride alone would leave literals raw.
}

// The levels' own tables would hold too little of a long prefix.
void configure_for_prefix(ZSTD_CCtx* context, wm::Bytes prefix, std::size_t input_size) {
  set(context, ZSTD_c_windowLog,
      std::clamp<std::int64_t>(std::bit_width(prefix.size() + input_size), ZSTD_WINDOWLOG_MIN,
                               ZSTD_WINDOWLOG_MAX));
  set(context, ZSTD_c_enableLongDistanceMatching, 1);
  set(context, ZSTD_c_deterministicRefPrefix, 1);  // Even if it happens to adjoin the input.
  checked(ZSTD_CCtx_refPrefix(context, prefix.data(), prefix.size()), WM_FAULT);
}

class Codec {
 public:
  static std::uint64_t memory(const wm::Call& call, std::uint64_t size) {
    return context_memory(call, std::max<std::uint64_t>(size, 1)) + ZSTD_estimateDCtxSize();
  }

  bool encode(wm::Encoder& step) {
    const wm::Bytes input = step.input().bytes;
    const Texture found = texture::of_input(step);
    if (found == Texture::kNoise) return false;

    if (!compressor_) compressor_ = new_compressor();
    ZSTD_CCtx* context = compressor_.get();
    checked(ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters), WM_FAULT);
    if (found == Texture::kSymbols) {
      configure_for_symbols(context);
    } else {
      configure(context, step);
    }
    if (step.context_count() != 0)
      configure_for_prefix(context, step.context().bytes, input.size());

    const wm::Buffer out = step.allocate(ZSTD_compressBound(input.size()));
    const std::size_t size = checked(
        ZSTD_compress2(context, out.data(), out.size(), input.data(), input.size()), WM_FAULT);
    if (size >= input.size()) return false;
    step.emit(out.first(size));
    return true;
  }

  void decode(wm::Decoder& step) {
    step.header().expect_end();
    step.expect_streams(1);
    const wm::Bytes frame = step.stream();
    const wm::Buffer out = step.restored();
    // libzstd would also take the formats from before 1.0, whose decoders are less hardened.
    if (wm::Cursor(frame, "the zstd frame").u32() != ZSTD_MAGICNUMBER ||
        checked(ZSTD_findFrameCompressedSize(frame.data(), frame.size()), WM_DAMAGED) !=
            frame.size()) {
      wm::damaged("the data is not one zstd frame");
    }
    if (!decompressor_) decompressor_ = new_decompressor();
    const wm::Bytes prefix = step.context_count() != 0 ? step.context() : wm::Bytes();
    checked(ZSTD_DCtx_refPrefix(decompressor_.get(), prefix.data(), prefix.size()), WM_FAULT);
    const std::size_t size = checked(ZSTD_decompressDCtx(decompressor_.get(), out.data(),
                                                         out.size(), frame.data(), frame.size()),
                                     WM_DAMAGED);
    if (size != out.size()) {
      wm::damaged("the zstd frame holds ", size, " bytes instead of ", out.size());
    }
  }

 private:
  Compressor compressor_;
  Decompressor decompressor_;
};

}  // namespace
}  // namespace zstd

WEIGHTMILL_PLUGINS(
    wm::Plugin("zstd", "Zstandard, on chunks or around the whole output")
        .integer("level", 3, {-131072, 22}, "higher is smaller and slower")
        .choice("search", "full", texture::kSearchChoices, texture::kSearchHelp)
        .choice("strategy", "auto", zstd::kStrategies, "the match finder; auto follows the level")
        .flag("long", false, "long-distance matching, with a window of 128 MiB by default")
        .integer("window_log", 0, {0, 31}, "log2 of the window, from 10; 0 follows the level")
        .integer("hash_log", 0, {0, 30}, "log2 of the hash table, from 6; 0 follows the level")
        .integer("chain_log", 0, {0, 30}, "log2 of the chain table, from 6; 0 follows the level")
        .integer("search_log", 0, {0, 30}, "log2 of the tries for a match; 0 follows the level")
        .integer("min_match", 0, {0, 7}, "the shortest match, from 3; 0 follows the level")
        .integer("target_length", 0, {0, 131072}, "a good enough match; 0 follows the level")
        .integer("job_mib", 0, {0, 512}, "MiB that a thread of the wrap takes; 0 is four windows")
        .codec<zstd::Codec>({.max_contexts = 1})
        .wrap<zstd::Wrap>())
