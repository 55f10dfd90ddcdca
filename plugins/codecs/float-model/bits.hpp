// Kernels that take numbers apart and put them together. Every count is a multiple of kGroup,
// except in `narrow` and `widen`.
#pragma once

#include <weightmill/sdk/bytes.hpp>

#include <array>
#include <vector>

#include "codecs/float-model/format.hpp"

namespace floats {

/// A byte for each number, beside its head.
template <class Byte>
struct Remainder {
  std::array<Byte*, 2> low{};  ///< The first `low_planes` of these.
  /// With a window, bits 2 to 6 are the five mantissa bits below the head.
  Byte* spare = nullptr;
};

/// `window` is the lowest exponent that a head can show, halved. Numbers outside the window get
/// the lowest head, and their positions plus `first` are added to `outside`.
void split(Number number, std::uint8_t window, const std::uint8_t* numbers, wm::Buffer heads,
           Remainder<std::uint8_t> remainder, std::size_t first,
           std::vector<std::uint32_t>& outside);

/// The inverse, with each head given as the sum of two bytes.
void merge(Number number, std::uint8_t window, wm::Bytes predictions, const std::uint8_t* residuals,
           Remainder<const std::uint8_t> remainder, std::uint8_t* numbers);

/// The parts of a spare byte, by their bit counts: bits 7, 0 and 1 of a code, or the mantissa's.
enum class Field : std::uint8_t { kCode = 3, kMantissa = 5 };

constexpr std::size_t packed_size(Field field, std::size_t count) {
  return count / 8 * static_cast<std::size_t>(field);
}
void pack(Field field, wm::Bytes spare, std::uint8_t* packed);
/// Leaves any values in the other bits.
void unpack(Field field, const std::uint8_t* packed, wm::Buffer spare);

/// Converts `count` numbers, and returns whether `widen` would bring back every bit.
bool narrow(Number from, Number to, const std::uint8_t* in, std::size_t count, std::uint8_t* out);
void widen(Number from, Number to, const std::uint8_t* in, std::size_t count, std::uint8_t* out);

}  // namespace floats
