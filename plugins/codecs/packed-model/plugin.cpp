#include <weightmill/plugin.hpp>

#include <numeric>

#include "codecs/packed-model/codec.hpp"
#include "support/sampler/sampler.hpp"

namespace {

using entropy::kBit;
using packed::Method;

constexpr std::array kTypes{wm::Type{"i32", 4, 1}, wm::Type{"u32", 4, 1}, wm::Type{"i8", 1, 1},
                            wm::Type{"u8", 1, 1}, wm::Type{"f4", 1, 2}};
/// With fewer, tables and states take all that a model saves.
constexpr std::size_t kFewestBytes = 8192;
/// Tuned: a sample of this many bytes gives their entropy to a hundredth of a bit.
constexpr std::size_t kSampleBytes = 4096;

/// What a byte costs, in units of kBit, to coders that count different things.
struct Costs {
  std::uint64_t by_place = 0;  ///< Bytes, with a table for each place in a number.
  std::uint64_t bytes = 0;
  std::uint64_t by_half = 0;  ///< Nibbles, with one table for the low and one for the high.
  std::uint64_t nibbles = 0;
};

Costs sample_costs(wm::Bytes chunk, std::size_t width) {
  Costs costs;
  entropy::Histogram bytes{};
  for (std::size_t place = 0; place < width; ++place) {
    const auto counts = sampler::count_bytes(chunk, width, place, kSampleBytes / width);
    costs.by_place += sampler::bits_per_symbol(counts) / width;
    std::ranges::transform(bytes, counts, bytes.begin(), std::plus<>());
  }
  std::array<std::uint32_t, 16> lows{};
  std::array<std::uint32_t, 16> highs{};
  for (unsigned byte = 0; byte < bytes.size(); ++byte) {
    lows[byte % 16] += bytes[byte];
    highs[byte / 16] += bytes[byte];
  }
  costs.bytes = sampler::bits_per_symbol(bytes);
  costs.by_half = sampler::bits_per_symbol(lows) + sampler::bits_per_symbol(highs);
  std::ranges::transform(lows, highs, lows.begin(), std::plus<>());
  costs.nibbles = 2 * sampler::bits_per_symbol(lows);
  return costs;
}

class PackedModel {
 public:
  /// For each 4-bit code of `max`: itself twice, its class, and its residual while factors are
  /// fitted. Then the streams of both efforts, and the counts of every class.
  static std::uint64_t memory(const wm::Call& /*call*/, std::uint64_t size) {
    return 20 * size + (4 << 20);
  }

  bool encode(wm::Encoder& step) {
    const wm::Stream input = step.input();
    const std::size_t size = input.bytes.size();
    const std::size_t width = input.type.block_bytes;
    const auto is_input = [&](const wm::Type& type) { return wm::is(input.type, type); };
    if (std::ranges::none_of(kTypes, is_input) || size % width != 0) return false;
    if (size < kFewestBytes || size > packed::kMaxChunkBytes) return false;

    // The bytes of a true integer differ from place to place, and those of codes do not. The
    // margins are tuned: they lie above a sample's error, and below what real differences make.
    const Costs costs = sample_costs(input.bytes, width);
    if (costs.by_place + kBit / 4 < costs.bytes) return false;
    if (sampler::favours_matching(input.bytes, width)) return false;
    const bool has_nibbles = costs.nibbles < costs.by_half + kBit / 32;

    wm::Bytes coded;
    if (has_nibbles) coded = packed::encode_spans(step, costs.bytes + kBit / 20, encoder_);
    if (coded.empty()) coded = encode_bytes(step);
    if (step.text("effort") == "max") {
      const wm::Bytes modelled = packed::encode_matrix(step, has_nibbles ? 4 : 8, encoder_);
      if (!modelled.empty() && modelled.size() < coded.size()) coded = modelled;
    }
    if (coded.size() >= size) return false;
    step.emit(coded);
    return true;
  }

  void decode(wm::Decoder& step) {
    step.header().expect_end();
    step.expect_streams(1);
    if (step.restored().size() > packed::kMaxChunkBytes) wm::damaged("the chunk is too large");
    wm::Cursor in(step.stream(), "the coded chunk");
    switch (Method{static_cast<std::uint8_t>(in.varint(2, "the method"))}) {
      case Method::kBytes:
        return decode_bytes(step, in);
      case Method::kSpans:
        return packed::decode_spans(step, in, decoder_);
      case Method::kMatrix:
        return packed::decode_matrix(step, in, decoder_);
    }
  }

 private:
  wm::Bytes encode_bytes(const wm::Encoder& step) {
    const wm::Bytes bytes = step.input().bytes;
    const wm::Buffer room = step.allocate(1 + entropy::bound(bytes.size()));
    room[0] = static_cast<std::uint8_t>(Method::kBytes);
    const entropy::Options options{.sample = step.text("effort") == "max" ? 0U : 1U << 16};
    return room.first(1 + encoder_.encode(bytes, {}, room.subspan(1), options));
  }

  void decode_bytes(const wm::Decoder& step, wm::Cursor& in) {
    constexpr std::size_t kPiece = 16 << 10;
    const wm::Buffer bytes = step.restored();
    decoder_.open(in, bytes.size());
    for (std::size_t at = 0; at < bytes.size(); at += kPiece) {
      const wm::Buffer piece = bytes.subspan(at, std::min(kPiece, bytes.size() - at));
      decoder_.read({}, piece);
      step.progress(at + piece.size());
    }
    decoder_.finish();
    in.expect_end();
  }

  entropy::BlockEncoder encoder_;
  entropy::BlockDecoder decoder_;
};

}  // namespace

WEIGHTMILL_PLUGINS(wm::Plugin("packed-model", "Codes 4-bit and 8-bit weights packed in integers")
                       .choice("effort", "fast", "fast,max",
                               "max also models rows, columns and groups")
                       .codec<PackedModel>({.types = kTypes}))
