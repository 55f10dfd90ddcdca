#include "codecs/widened/numbers.hpp"

#include <algorithm>

namespace widened {
namespace {

/// A loop for each type, since a choice within one would not vectorise.
template <class Body>
void for_halves(Number number, std::span<Pattern> patterns, Body body) {
  if (number == Number::kBf16) {
    for (Pattern& pattern : patterns) pattern = body(Number::kBf16, pattern);
  } else if (number == Number::kF16) {
    for (Pattern& pattern : patterns) pattern = body(Number::kF16, pattern);
  }
}

template <class Word>
void gather(const Matrix& matrix, const std::uint8_t* chunk, std::size_t first,
            std::span<Pattern> patterns) {
  const auto word_at = [&](std::size_t place) {
    Word word = 0;
    std::memcpy(&word, chunk + place * sizeof word, sizeof word);
    return word;
  };
  if (matrix.columns == 0) {
    for (std::size_t i = 0; i < patterns.size(); ++i) patterns[i] = word_at(first + i);
    return;
  }
  std::size_t place = first % matrix.rows() * matrix.columns + first / matrix.rows();
  for (Pattern& pattern : patterns) {
    pattern = word_at(place);
    place += matrix.columns;
    if (place >= matrix.count) place -= matrix.count - 1;
  }
}

template <class Word>
void scatter(const Matrix& matrix, std::span<const Pattern> patterns, std::uint8_t* chunk) {
  const auto put = [&](std::size_t place, Pattern pattern) {
    const auto word = static_cast<Word>(pattern);
    std::memcpy(chunk + place * sizeof word, &word, sizeof word);
  };
  if (matrix.columns == 0) {
    for (std::size_t i = 0; i < patterns.size(); ++i) put(i, patterns[i]);
    return;
  }
  // A few columns at a time, so that reads and writes both stay in a few cache lines.
  constexpr std::size_t kBand = 16;
  const std::size_t rows = matrix.rows();
  const std::size_t columns = matrix.columns;
  for (std::size_t first = 0; first < columns; first += kBand) {
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t column = first; column < std::min(first + kBand, columns); ++column) {
        put(row * columns + column, patterns[column * rows + row]);
      }
    }
  }
}

}  // namespace

void narrow(Number number, std::span<Pattern> floats) {
  for_halves(number, floats,
             [](Number half, Pattern bits) { return pattern_of(half, minifloat::float_of(bits)); });
}

bool load(const Matrix& matrix, wm::Bytes chunk, Number number, std::size_t first,
          std::span<Pattern> patterns) {
  if (matrix.type != Number::kF32) {
    gather<std::uint16_t>(matrix, chunk.data(), first, patterns);
    return true;
  }
  gather<std::uint32_t>(matrix, chunk.data(), first, patterns);
  Pattern lost = 0;
  for_halves(number, patterns, [&lost](Number half, Pattern bits) {
    const Pattern pattern = pattern_of(half, minifloat::float_of(bits));
    lost |= minifloat::bits_of(value_of(half, pattern)) ^ bits;
    return pattern;
  });
  return lost == 0;
}

void store(const Matrix& matrix, Number number, std::span<Pattern> patterns, wm::Buffer chunk) {
  if (matrix.type != Number::kF32) return scatter<std::uint16_t>(matrix, patterns, chunk.data());
  for_halves(number, patterns, [](Number half, Pattern pattern) {
    return minifloat::bits_of(value_of(half, pattern));
  });
  scatter<std::uint32_t>(matrix, patterns, chunk.data());
}

}  // namespace widened
