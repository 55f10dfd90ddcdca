#include <weightmill/plugin.hpp>

#include <optional>

#include "codecs/float-model/codec.hpp"
#include "codecs/float-model/model.hpp"
#include "support/float-types/float_types.hpp"
#include "support/sampler/sampler.hpp"

namespace {

using floats::Method;
using floats::Number;

constexpr std::array kTypes{float_types::kBf16.type,     float_types::kF16.type,
                            float_types::kF32.type,      float_types::kE4m3.type,
                            float_types::kE4m3Fnuz.type, float_types::kE5m2.type,
                            float_types::kE5m2Fnuz.type, float_types::kE8m0.type};

std::optional<Number> number_for(const float_types::FloatType& type) {
  if (type.id == float_types::Id::kBf16) return Number::kBf16;
  if (type.id == float_types::Id::kF16) return Number::kF16;
  if (type.id == float_types::Id::kF32) return Number::kF32;
  if (type.bytes() != 1) return std::nullopt;
  // E8M0 has neither sign nor mantissa, but its bytes too lie near a row's plus a column's offset.
  return type.mantissa_bits == 2 ? Number::kE5M2 : Number::kE4M3;
}

/// Positions are held in 32 bits.
constexpr std::uint64_t kLargestChunk = std::uint64_t{1} << 31;

floats::Header read_header(wm::Cursor header, std::uint32_t wire_version) {
  const std::uint8_t types = header.u8();
  const floats::Header result{Number(types >> 4), Number(types & 15), Method(header.u8())};
  header.expect_end();
  const bool is_of_version_2 =
      (result.method == Method::kFineRanks && result.type == Number::kE4M3) ||
      (result.method == Method::kLeaning && result.type >= Number::kF16);
  if (result.type > Number::kF32 ||
      (result.method > Method::kContexts && !(wire_version >= 2 && is_of_version_2)) ||
      (result.number != result.type && !floats::can_widen(result.number, result.type))) {
    wm::damaged("the header names an unknown type or method");
  }
  return result;
}

class FloatModel {
 public:
  static std::uint64_t memory(const wm::Call& call, std::uint64_t size) {
    // FP8 takes the most: leads, contexts and the coder's words, and a float each for a close fit.
    return (call.text("effort") == "max" ? 7 : 3) * size + (1 << 20);
  }

  bool encode(wm::Encoder& step) {
    const wm::Stream input = step.input();
    const float_types::FloatType* type = float_types::find(input.type.name);
    const std::optional<Number> number = type == nullptr ? std::nullopt : number_for(*type);
    if (!number || input.bytes.empty() || input.bytes.size() > kLargestChunk ||
        input.bytes.size() % type->bytes() != 0) {
      return false;
    }
    if (step.flag("decline_repeats") && sampler::favours_matching(input.bytes, type->bytes()))
      return false;

    const floats::Effort effort{step.text("effort") == "max",
                                static_cast<std::size_t>(step.integer("rank"))};
    const floats::Header header = floats::encode(step, *number, effort, encoder_);
    const unsigned types =
        static_cast<unsigned>(header.type) << 4 | static_cast<unsigned>(header.number);
    step.set_header(
        std::array{static_cast<std::uint8_t>(types), static_cast<std::uint8_t>(header.method)});
    return true;
  }

  void decode(wm::Decoder& step) {
    step.expect_streams(1);
    floats::decode(step, read_header(step.header(), step.wire_version()), decoder_);
  }

 private:
  entropy::BlockEncoder encoder_;
  entropy::BlockDecoder decoder_;
};

}  // namespace

WEIGHTMILL_PLUGINS(wm::Plugin("float-model", "Codes floats by the scales of their rows and columns")
                       .choice("effort", "fast", "fast,max", "max is smaller, and slower both ways")
                       .integer("rank", 8, {0, floats::kMaxFactors},
                                "the most factors of the mean that max fits")
                       .flag("decline_repeats", true,
                             "leave masks, runs and repeated rows to the next step")
                       .codec<FloatModel>({.wire_version = 2, .types = kTypes}))
