#include "codecs/widened/palette.hpp"

namespace widened {

std::uint16_t& Palette::slot_of(Pattern pattern) {
  constexpr Pattern kFibonacci = 0x9E3779B9;  // 2^32 over the golden ratio.
  std::size_t slot = pattern * kFibonacci >> (32 - kSlotBits);
  while (slots_[slot] != 0 && entries_[slots_[slot] - 1] != pattern)
    slot = (slot + 1) % slots_.size();
  return slots_[slot];
}

bool Palette::gather(std::span<const Pattern> patterns) {
  entries_.clear();
  slots_.fill(0);
  return std::ranges::all_of(patterns, [&](Pattern pattern) {
    std::uint16_t& slot = slot_of(pattern);
    if (slot != 0) return true;
    entries_.push_back(pattern);
    slot = static_cast<std::uint16_t>(entries_.size());
    return entries_.size() <= kCodes;
  });
}

void Palette::sort() {
  std::vector<Pattern> sorted = entries_;
  std::ranges::sort(sorted, {}, [&](std::int64_t pattern) {
    return (pattern & sign_) != 0 ? sign_ - pattern - 1 : pattern;
  });
  gather(sorted);
}

void Palette::assign(std::span<const Pattern> patterns, wm::Buffer codes) {
  std::ranges::transform(patterns, codes.begin(), [&](Pattern pattern) {
    return static_cast<std::uint8_t>(slot_of(pattern) - 1);
  });
}

}  // namespace widened
