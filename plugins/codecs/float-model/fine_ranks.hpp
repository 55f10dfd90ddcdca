// Kernels of the fast method for FP8 with three mantissa bits, whose steps are eighths of an
// octave. As in ranks.hpp, an Order turns residuals into codes. Here a symbol has sixteen codes,
// and the symbols cover every residual. Two numbers, half a group apart, share two bytes:
//
//     code      s y y y y c c c     y: the symbol. The second number's is rotated by four bits
//     pair      Y y y y y Y Y Y     for the entropy coder
//     spare     s C C C S c c c     stored
#pragma once

#include <weightmill/sdk/bytes.hpp>

#include "codecs/float-model/order.hpp"

namespace floats {

inline constexpr std::uint8_t kFineSymbolMask = 0x78;
inline constexpr int kFineSymbolShift = 3;

/// Writes half as many `pairs` and `spare` bytes as there are numbers.
void rank_finely(const Reordering& to_codes, wm::Bytes numbers, const std::uint8_t* predictions,
                 std::uint8_t* pairs, std::uint8_t* spare);
void restore_finely(const Reordering& to_residuals, const std::uint8_t* pairs,
                    const std::uint8_t* spare, const std::uint8_t* predictions, wm::Buffer numbers);

}  // namespace floats
