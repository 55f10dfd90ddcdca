// A look at a sample of a stream, which tells how much searching it deserves. It uses integers
// only, so that every machine decides alike.
#pragma once

#include <weightmill/sdk/bytes.hpp>

namespace texture {

enum class Texture {
  kNoise,      ///< Mantissas: nothing to gain.
  kSymbols,    ///< Exponents: skewed bytes, whose chance matches cost more than they save.
  kRepetitive  ///< Masks, zeros, tables and repeated rows.
};

/// A stream under 4 KiB counts as repetitive: it is quicker to compress than to sample well.
Texture probe(wm::Bytes bytes);

}  // namespace texture
