#include "codecs/widened/blocks.hpp"

#include <algorithm>

namespace widened {

void put_block(wm::Bytes symbols, wm::Bytes contexts, entropy::BlockEncoder& coder,
               wm::Builder& out) {
  if (symbols.empty()) return;
  // Codes of a bit or two would otherwise spend a few percent on the coder's states.
  constexpr entropy::Options kOptions{.symbols_per_way = 4096};
  std::vector<std::uint8_t> block(entropy::bound(symbols.size()));
  out.put(wm::Bytes(block).first(coder.encode(symbols, contexts, block, kOptions)));
}

void take_block(wm::Cursor& in, wm::Bytes contexts, entropy::BlockDecoder& coder,
                wm::Buffer symbols) {
  if (!symbols.empty()) coder.decode(in, contexts, symbols);
}

void put_patterns(Number number, std::span<const Pattern> patterns, entropy::BlockEncoder& coder,
                  wm::Builder& out) {
  std::vector<std::uint8_t> plane(patterns.size());
  for (std::size_t byte = 0; byte < width_of(number); ++byte) {
    std::ranges::transform(patterns, plane.begin(), [&](Pattern pattern) {
      const Pattern rotated = pattern << 1 | ((pattern & sign_of(number)) != 0 ? 1 : 0);
      return static_cast<std::uint8_t>(rotated >> 8 * byte);
    });
    put_block(plane, {}, coder, out);
  }
}

std::vector<Pattern> take_patterns(Number number, std::size_t count, wm::Cursor& in,
                                   entropy::BlockDecoder& coder) {
  std::vector<std::uint8_t> plane(count);
  std::vector<Pattern> patterns(count);
  for (std::size_t byte = 0; byte < width_of(number); ++byte) {
    take_block(in, {}, coder, plane);
    for (std::size_t i = 0; i < count; ++i) patterns[i] |= Pattern{plane[i]} << 8 * byte;
  }
  for (Pattern& pattern : patterns) pattern = pattern >> 1 | (pattern & 1) * sign_of(number);
  return patterns;
}

}  // namespace widened
