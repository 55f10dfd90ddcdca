// Each run of packed bytes becomes its low nibbles, then its high nibbles, one to a byte.
#pragma once

#include <cstddef>
#include <cstdint>

namespace nibbles {

constexpr bool is_run(std::size_t run) {
  return run == 1 || run == 8 || run == 16 || run == 32 || run == 64;
}

/// `size` counts packed bytes. The last run may be short.
void unpack(const std::uint8_t* packed, std::size_t size, std::size_t run, std::uint8_t* items);
void pack(const std::uint8_t* items, std::size_t run, std::uint8_t* packed, std::size_t size);

}  // namespace nibbles
