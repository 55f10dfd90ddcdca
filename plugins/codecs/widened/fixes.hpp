// What a model gets wrong: the sign of a zero, the last bit where the arithmetic was another, and
// all of a group that fits no scale. A *fix* is a byte for each number.
#pragma once

#include <weightmill/sdk/call.hpp>

#include "codecs/widened/numbers.hpp"
#include "support/entropy/entropy.hpp"

namespace widened {

enum Fix : std::uint8_t {
  kExact = 0,
  kNegated = 1,
  kNoStep = 10,  ///< The fixes on either side add their distance from this to the pattern.
  kEscape = 19,
};

constexpr std::uint8_t fix_for(Number number, Pattern predicted, Pattern actual) {
  if (predicted == actual) return kExact;
  if ((predicted ^ sign_of(number)) == actual) return kNegated;
  const Pattern step = actual - predicted + kNoStep;
  return step > kNegated && step < kEscape ? static_cast<std::uint8_t>(step)
                                           : std::uint8_t{kEscape};
}

void write_fixes(Number number, std::span<const Pattern> predicted, std::span<const Pattern> actual,
                 const wm::Call& call, entropy::BlockEncoder& coder, wm::Builder& out);
/// Turns predicted patterns into the actual ones.
void apply_fixes(Number number, std::span<Pattern> patterns, const wm::Call& call, wm::Cursor& in,
                 entropy::BlockDecoder& coder);

}  // namespace widened
