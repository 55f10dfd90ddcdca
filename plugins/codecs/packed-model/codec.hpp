// The methods for a chunk of packed codes. README.md has the format.
#pragma once

#include <weightmill/sdk/step.hpp>

#include "support/entropy/entropy.hpp"

namespace packed {

/// Counts, sums and indexes over a chunk this large fit their types.
inline constexpr std::size_t kMaxChunkBytes = std::size_t{1} << 28;

enum class Method : std::uint8_t { kBytes, kSpans, kMatrix };

// An encoder returns a stream that starts with its method, in memory that the step allocated, or
// nothing if the method does not suit the chunk. A decoder starts after the method.

/// Spans suit if a byte seems to cost less than `most_cost`, in units of entropy::kBit.
wm::Bytes encode_spans(const wm::Encoder& step, std::uint64_t most_cost,
                       entropy::BlockEncoder& blocks);
void decode_spans(const wm::Decoder& step, wm::Cursor& in, entropy::BlockDecoder& blocks);

/// `bits` is 4 or 8.
wm::Bytes encode_matrix(const wm::Encoder& step, unsigned bits, entropy::BlockEncoder& blocks);
void decode_matrix(const wm::Decoder& step, wm::Cursor& in, entropy::BlockDecoder& blocks);

/// Adds an entropy block to `out`.
inline void put_block(wm::Bytes symbols, wm::Bytes contexts, entropy::BlockEncoder& blocks,
                      wm::Builder& out) {
  std::vector<std::uint8_t> block(entropy::bound(symbols.size()));
  out.put(wm::Bytes(block).first(blocks.encode(symbols, contexts, block)));
}

/// Copies `head` to just before the last `tail` bytes of `room`, and returns both.
inline wm::Bytes put_before(const wm::Builder& head, wm::Buffer room, std::size_t tail) {
  if (head.size() > room.size() - tail) return {};
  const wm::Buffer both = room.last(head.size() + tail);
  wm::copy(head.bytes(), both);
  return both;
}

}  // namespace packed
