// Seeded data, and ways to damage it. Every run of the checks sees the same bytes.
#pragma once

#include <functional>

#include "base/common.hpp"

namespace weightmill::conformance {

using Data = std::vector<std::uint8_t>;

enum class Pattern {
  kConstant,
  kSkewed,  ///< Each byte of a block lies near a value of its own.
  kRandom,
  kNumbers,  ///< Like floats: random but for the last byte of each block.
  kCodes,
  kFewValues  ///< Like quantised weights: small numbers whose low bits are random.
};

/// Constant, skewed and random in turn.
inline Pattern pattern_in_turn(u64 turn) { return static_cast<Pattern>(turn % 3); }

Data make_data(Pattern pattern, u64 size, u64 block_bytes, u64 seed);
/// "12 skewed bytes".
std::string describe_data(Pattern pattern, u64 size);

/// Calls `use(how, damaged)` for `bytes` cut short, lengthened, overwritten and with a bit flipped,
/// at about `places` places at each end and as many between.
void for_each_damage(const Data& bytes, u64 places,
                     const std::function<void(const std::string&, const Data&)>& use);

}  // namespace weightmill::conformance
