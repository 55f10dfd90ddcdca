// All that is stored of a chunk, and its wire format, which README.md gives.
#pragma once

#include <weightmill/sdk/step.hpp>

#include "codecs/widened/scheme.hpp"
#include "support/entropy/entropy.hpp"

namespace widened {

/// A float for each group. Those of a superblock are either plain, or small multiples of a factor.
struct Factored {
  std::vector<float> factors;  ///< For each superblock, or none at all. 0 stands for plain.
  std::vector<std::uint8_t> multiples;  ///< Signed.
  std::vector<float> plain;

  [[nodiscard]] static float product(float factor, std::uint8_t multiple) {
    return factor * static_cast<float>(static_cast<std::int8_t>(multiple));
  }
};

struct Model {
  Scheme scheme;
  std::vector<Group> groups;
  wm::Buffer codes;
  Factored scales = {};
  Factored offsets = {};
  /// For each group: its Terms::depth, or the last code of its palette.
  std::vector<std::uint8_t> extents = {};
  std::vector<Pattern> palettes = {};
};

/// Writes the step's header, and all of the model to `out`.
void write_model(const Model& model, const wm::Encoder& step, entropy::BlockEncoder& coder,
                 wm::Builder& out);
Model read_model(const wm::Decoder& step, wm::Cursor& in, entropy::BlockDecoder& coder);

/// The patterns that the model stands for.
void predict(const Model& model, std::span<Pattern> patterns);

}  // namespace widened
