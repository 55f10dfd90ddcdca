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
inline constexpr const char* kSearchChoices = "full,skip-noise,sampled";
inline constexpr const char* kSearchHelp =
    "skip-noise declines noise; sampled also seeks matches only where a sample repeats";

/// How such a codec should treat its input.
inline Texture of_input(const wm::Encoder& step) {
  const wm::Bytes bytes = step.input().bytes;
  if (bytes.empty()) return Texture::kNoise;
  const std::string_view search = step.text("search");
  if (search == "full") return Texture::kRepetitive;
  const Texture found = probe(bytes);
  return search == "sampled" || found == Texture::kNoise ? found : Texture::kRepetitive;
}

}  // namespace texture
