// Lists of bytes and of patterns, as blocks of the entropy coder.
#pragma once

#include <weightmill/sdk/bytes.hpp>

#include <vector>

#include "codecs/widened/numbers.hpp"
#include "support/entropy/entropy.hpp"

namespace widened {

/// An empty list takes no bytes.
void put_block(wm::Bytes symbols, wm::Bytes contexts, entropy::BlockEncoder& coder,
               wm::Builder& out);
void take_block(wm::Cursor& in, wm::Bytes contexts, entropy::BlockDecoder& coder,
                wm::Buffer symbols);

/// A block for each byte, after the sign has gone to the bottom so that exponents fill the top one.
void put_patterns(Number number, std::span<const Pattern> patterns, entropy::BlockEncoder& coder,
                  wm::Builder& out);
std::vector<Pattern> take_patterns(Number number, std::size_t count, wm::Cursor& in,
                                   entropy::BlockDecoder& coder);

}  // namespace widened
