// The ways in which a field of a ggml block holds its values. README.md defines each.
#pragma once

#include <weightmill/sdk/call.hpp>

#include <array>
#include <cstdint>
#include <string_view>

namespace ggml {

struct Coding {
  wm_type type;
  /// Set when each block of `type` starts with a number of several bytes, which a big-endian file
  /// stores in reverse.
  const char* big_endian_name = nullptr;
  std::uint32_t reversed_bytes = 0;

  [[nodiscard]] constexpr wm_type in_order(bool big_endian) const {
    return {big_endian && reversed_bytes != 0 ? big_endian_name : type.name, type.block_bytes,
            type.block_items};
  }
};

inline constexpr Coding kF16{{"f16", 2, 1}, "f16_be", 2};
inline constexpr Coding kBf16{{"bf16", 2, 1}, "bf16_be", 2};
inline constexpr Coding kF32{{"f32", 4, 1}, "f32_be", 4};
inline constexpr Coding kF64{{"f64", 8, 1}, "f64_be", 8};
inline constexpr Coding kE4m3{{"f8_e4m3", 1, 1}};
inline constexpr Coding kE8m0{{"f8_e8m0", 1, 1}};
inline constexpr Coding kU8{{"u8", 1, 1}};
inline constexpr Coding kU16{{"u16", 2, 1}, "u16_be", 2};
inline constexpr Coding kI8{{"i8", 1, 1}};
inline constexpr Coding kI16{{"i16", 2, 1}, "i16_be", 2};
inline constexpr Coding kI32{{"i32", 4, 1}, "i32_be", 4};
inline constexpr Coding kI64{{"i64", 8, 1}, "i64_be", 8};

// uBxR: items of B bits in runs of R bytes. Item e is in byte e % R, at bit B * (e / R).
inline constexpr Coding kU4x1{{"u4x1", 1, 2}};
inline constexpr Coding kU4x8{{"u4x8", 8, 16}};
inline constexpr Coding kU4x16{{"u4x16", 16, 32}};
inline constexpr Coding kU4x32{{"u4x32", 32, 64}};
inline constexpr Coding kU4x64{{"u4x64", 64, 128}};
inline constexpr Coding kU2x1{{"u2x1", 1, 4}};
inline constexpr Coding kU2x32{{"u2x32", 32, 128}};
inline constexpr Coding kU1x32{{"u1x32", 32, 256}};
inline constexpr Coding kBit{{"bit", 1, 8}};

inline constexpr Coding kScale6Q4{{"scale6_q4", 12, 16}};
inline constexpr Coding kScale6Q3{{"scale6_q3", 12, 16}};
inline constexpr Coding kScale6Iq4{{"scale6_iq4", 6, 8}, "scale6_iq4_be", 2};

inline constexpr std::array kCodings{kF16,   kBf16,  kF32,   kF64,      kE4m3,     kE8m0,
                                     kU8,    kU16,   kI8,    kI16,      kI32,      kI64,
                                     kU4x1,  kU4x8,  kU4x16, kU4x32,    kU4x64,    kU2x1,
                                     kU2x32, kU1x32, kBit,   kScale6Q4, kScale6Q3, kScale6Iq4};

}  // namespace ggml
