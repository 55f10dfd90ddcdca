// How a chunk was quantised: which numbers form a group, and what a group's codes stand for.
#pragma once

#include <algorithm>
#include <vector>

#include "codecs/widened/numbers.hpp"

namespace widened {

enum class Method : std::uint8_t {
  kPalette,        ///< One of the group's own values.
  kIntegers,       ///< scale x integer
  kLevels,         ///< scale x level, from a table such as NF4
  kAffine,         ///< scale x code + offset
  kRoundedAffine,  ///< The same in 16-bit arithmetic, which rounds the product too.
};

constexpr bool has_offsets(Method method) { return method >= Method::kAffine; }

inline constexpr std::size_t kCodes = 256;
inline constexpr std::size_t kLeastGroup = 16;
/// The groups within so many numbers may share a factor of their scales, as in ggml's K types.
inline constexpr std::size_t kSuperblock = 256;

struct Group {
  std::size_t first;
  std::size_t size;
  bool opens_superblock;
};

/// The numbers are cut into lines, and each line into groups. With a phase, each line starts that
/// far into a superblock, or into a group if that is no part of one.
struct Layout {
  std::size_t line;
  std::size_t group;
  std::size_t phase = 0;

  [[nodiscard]] std::size_t period() const {
    return kSuperblock % group == 0 ? kSuperblock : group;
  }

  /// The group that holds a number.
  [[nodiscard]] Group group_at(std::size_t place) const {
    const std::size_t start = place / line * line;
    const std::size_t end = (place - start + phase) / group * group + group - phase;
    const std::size_t first = std::max(end, group) - group;
    return {start + first, std::min(end, line) - first,
            first == 0 || (first + phase) % period() == 0};
  }

  /// `count` is whole lines.
  [[nodiscard]] std::vector<Group> groups(std::size_t count) const;
};

struct Scheme {
  Matrix matrix;
  Number number;  ///< What the products were rounded to: the chunk's type, or a narrower one.
  Method method;
  Layout layout;
  std::vector<float> levels = {};  ///< For kLevels, in rising order.
};

/// The terms of one group.
struct Terms {
  float scale = 0;
  float offset = 0;
  /// For kIntegers: the codes are modulo 256, and stand for the integers from minus this on.
  std::uint8_t depth = 128;
};

/// What a group's codes stand for, as the bits of floats that `narrow` has yet to round. It is not
/// for kPalette, and there must be a level for each code.
void evaluate(const Scheme& scheme, const Terms& terms, wm::Bytes codes, Pattern* floats);

}  // namespace widened
