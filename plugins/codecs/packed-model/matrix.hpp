// A chunk as a matrix of codes, a byte each and in the order of their values.
//
// Whatever the file's layout, a *lane* is one output of the layer and a *step* one input. Codes
// that share a scale, a *group*, are then consecutive steps of one lane, so all lanes can be
// predicted at once from the steps before.
#pragma once

#include <weightmill/sdk/bytes.hpp>

#include <array>

namespace packed {

enum class Order : std::uint8_t { kUnsigned, kSigned, kE2m1 };

struct Alphabet {
  unsigned bits = 4;  ///< 4 or 8. E2M1 has 4.
  Order order = Order::kUnsigned;

  [[nodiscard]] unsigned top() const { return (1U << bits) - 1; }
  /// A stored code's place among the values.
  [[nodiscard]] unsigned sort(unsigned stored) const {
    const unsigned half = 1U << (bits - 1);
    if (order == Order::kE2m1) return stored < half ? stored + half : top() - stored;
    return order == Order::kSigned ? stored ^ half : stored;
  }
  /// What a sorted code stands for, from -255 to 255.
  [[nodiscard]] int value(unsigned code) const {
    constexpr std::array kE2m1{0, 20, 40, 60, 80, 120, 160, 240};
    if (order == Order::kE2m1) return code < 8 ? -kE2m1[7 - code] : kE2m1[code - 8];
    return (2 * static_cast<int>(code) - static_cast<int>(top())) * (bits == 4 ? 16 : 1);
  }
};

/// The file has `run` steps of the first lane, then as many of each other lane, and so on. A run is
/// 1 in AWQ, a word's codes in GPTQ, and all steps in the other formats.
struct Shape {
  std::size_t steps = 0;
  std::size_t lanes = 0;
  std::size_t run = 0;  ///< Divides `steps`.

  [[nodiscard]] std::size_t count() const { return steps * lanes; }
  /// The place of a lane's code is this and `lane * run`.
  [[nodiscard]] std::size_t place_of(std::size_t step) const {
    return step / run * run * lanes + step % run;
  }
};

/// Writes a sorted code for each stored one, lowest bits first.
void unpack_codes(Alphabet alphabet, wm::Bytes packed, std::uint8_t* codes);
void pack_codes(Alphabet alphabet, const std::uint8_t* codes, wm::Buffer packed);

/// From the file's order to step by step, and back.
void gather_steps(const Shape& shape, const std::uint8_t* codes, std::uint8_t* matrix);
void scatter_steps(const Shape& shape, const std::uint8_t* matrix, std::uint8_t* codes);

}  // namespace packed
