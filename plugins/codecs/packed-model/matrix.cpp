#include "codecs/packed-model/matrix.hpp"

#include <algorithm>

namespace packed {
namespace {

/// Calls `move(place in the file, place in the matrix)` in tiles that stay in the cache.
template <class Move>
void each_place(Shape shape, Move move) {
  constexpr std::size_t kSide = 64;
  for (std::size_t top = 0; top < shape.steps; top += kSide) {
    for (std::size_t left = 0; left < shape.lanes; left += kSide) {
      const std::size_t right = std::min(left + kSide, shape.lanes);
      for (std::size_t step = top; step < std::min(top + kSide, shape.steps); ++step) {
        const std::size_t first = shape.place_of(step);
#pragma GCC unroll 8
        for (std::size_t lane = left; lane < right; ++lane) {
          move(first + lane * shape.run, step * shape.lanes + lane);
        }
      }
    }
  }
}

}  // namespace

void unpack_codes(Alphabet alphabet, wm::Bytes packed, std::uint8_t* codes) {
  const auto sorted = [alphabet](unsigned code) {
    return static_cast<std::uint8_t>(alphabet.sort(code));
  };
  if (alphabet.bits == 8) return void(std::ranges::transform(packed, codes, sorted));
  std::array<std::array<std::uint8_t, 2>, 256> pairs{};
  for (unsigned byte = 0; byte < 256; ++byte) pairs[byte] = {sorted(byte % 16), sorted(byte / 16)};
  for (const std::uint8_t byte : packed) codes = std::copy_n(pairs[byte].data(), 2, codes);
}

void pack_codes(Alphabet alphabet, const std::uint8_t* codes, wm::Buffer packed) {
  std::array<std::uint8_t, 256> stored{};
  for (unsigned code = 0; code <= alphabet.top(); ++code) {
    stored[alphabet.sort(code)] = static_cast<std::uint8_t>(code);
  }
  for (std::size_t at = 0; at < packed.size(); ++at) {
    packed[at] =
        alphabet.bits == 8
            ? stored[codes[at]]
            : static_cast<std::uint8_t>(stored[codes[2 * at]] | stored[codes[2 * at + 1]] << 4);
  }
}

void gather_steps(const Shape& shape, const std::uint8_t* codes, std::uint8_t* matrix) {
  each_place(shape, [=](std::size_t from, std::size_t to) { matrix[to] = codes[from]; });
}

void scatter_steps(const Shape& shape, const std::uint8_t* matrix, std::uint8_t* codes) {
  each_place(shape, [=](std::size_t to, std::size_t from) { codes[to] = matrix[from]; });
}

}  // namespace packed
