#pragma once

#include <array>

#include "codecs/widened/scheme.hpp"

namespace widened {

/// The distinct patterns of a group.
class Palette {
 public:
  explicit Palette(Number number) : sign_(sign_of(number)) {}

  /// Starts anew. False if there are more than there are codes.
  bool gather(std::span<const Pattern> patterns);
  /// Puts the entries in the order of their values, so that a code means much the same in any
  /// group.
  void sort();
  /// Gives each of the gathered patterns the number of its entry.
  void assign(std::span<const Pattern> patterns, wm::Buffer codes);

  [[nodiscard]] const std::vector<Pattern>& entries() const { return entries_; }

 private:
  static constexpr unsigned kSlotBits = 11;

  /// The pattern's slot, or the free one that it would take.
  std::uint16_t& slot_of(Pattern pattern);

  Pattern sign_;
  std::vector<Pattern> entries_;
  std::array<std::uint16_t, 1 << kSlotBits> slots_{};  // An entry's number from 1, or 0.
};

}  // namespace widened
