// A look at a sample of a stream, which tells how much searching it deserves. It uses integers
// only, so that every machine decides alike.
#pragma once

#include <weightmill/sdk/step.hpp>

namespace texture {

enum class Texture {
  kNoise,      ///< Mantissas: nothing to gain.
  kSymbols,    ///< Exponents: skewed bytes, whose chance matches cost more than they save.
  kRepetitive  ///< Masks, zeros, tables and repeated rows.
};

/// A stream under 4 KiB counts as repetitive: it is quicker to compress than to sample well.
Texture probe(wm::Bytes bytes);

/// The parameter `search`, which the general-purpose codecs share.
inline constexpr const char* kSearchChoices = "full,sampled";
inline constexpr const char* kSearchHelp =
    "sampled looks for matches only in chunks whose sample repeats, and skips noise";

/// How such a codec should treat its input.
inline Texture of_input(const wm::Encoder& step) {
  const wm::Bytes bytes = step.input().bytes;
  if (bytes.empty()) return Texture::kNoise;
  return step.text("search") == "sampled" ? probe(bytes) : Texture::kRepetitive;
}

}  // namespace texture
