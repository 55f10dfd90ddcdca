// Groups of packed 6-bit scales, to and from one scale a byte.
#pragma once

#include <cstddef>
#include <cstdint>

namespace scale6 {

/// Archives store these numbers.
enum class Packing : std::uint8_t { kQ4 = 0, kQ3 = 1, kIq4 = 2, kIq4BigEndian = 3 };

/// The bytes that one group has in each stream.
struct Group {
  std::size_t packed;
  std::size_t scales;
  std::size_t mins;
};

constexpr Group group_of(Packing packing) {
  if (packing == Packing::kQ4) return {12, 8, 8};
  if (packing == Packing::kQ3) return {12, 16, 0};
  return {6, 8, 0};
}

/// `mins` may be null for a packing that has none.
void unpack(Packing packing, std::size_t groups, const std::uint8_t* packed, std::uint8_t* scales,
            std::uint8_t* mins);
void pack(Packing packing, std::size_t groups, const std::uint8_t* scales, const std::uint8_t* mins,
          std::uint8_t* packed);

}  // namespace scale6
