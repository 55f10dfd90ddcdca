// Values beside those of the base.
#pragma once

#include <weightmill/sdk/bytes.hpp>

#include <algorithm>
#include <cstring>

#include "support/entropy/entropy.hpp"

namespace delta {

/// For blocks of a few thousand symbols, which would otherwise be decoded one symbol at a time.
inline constexpr entropy::Options kShortBlock{.symbols_per_way = 320};

struct Pairs {
  wm::Bytes values;
  wm::Bytes base;  ///< As long as `values`.
  std::size_t width;

  [[nodiscard]] std::size_t count() const { return values.size() / width; }

  /// Up to `limit` pairs from `first` on.
  [[nodiscard]] Pairs slice(std::size_t first, std::size_t limit) const {
    const std::size_t size = std::min(limit, count() - first) * width;
    return {values.subspan(first * width, size), base.subspan(first * width, size), width};
  }
};

/// Values that lie side by side in a chunk.
struct Range {
  std::size_t first;
  std::size_t count;
};

template <class Value>
Value load(const std::uint8_t* values, std::size_t index) {
  Value value;
  std::memcpy(&value, values + index * sizeof value, sizeof value);
  return value;
}

template <class Value>
void store(Value value, std::uint8_t* values, std::size_t index) {
  std::memcpy(values + index * sizeof value, &value, sizeof value);
}

/// Calls `body` with an unsigned integer of 1, 2 or 4 bytes.
template <class Body>
[[gnu::always_inline]] inline auto with_width(std::size_t width, Body body) {
  if (width == 1) return body(std::uint8_t{});
  if (width == 2) return body(std::uint16_t{});
  return body(std::uint32_t{});
}

constexpr std::size_t divide_up(std::size_t count, std::size_t unit) {
  return (count + unit - 1) / unit;
}

}  // namespace delta
