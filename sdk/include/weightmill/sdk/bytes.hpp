// Bounds-checked reading and plain writing of bytes.
#pragma once

#include <weightmill/abi.h>
#include <weightmill/sdk/error.hpp>

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

namespace wm {

static_assert(std::endian::native == std::endian::little && sizeof(void*) == 8,
              "weightmill runs on 64-bit little-endian machines");

using Bytes = std::span<const std::uint8_t>;
using Buffer = std::span<std::uint8_t>;

inline Bytes as_bytes(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}
inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline Bytes from_abi(wm_bytes bytes) { return {bytes.data, bytes.size}; }
inline Buffer from_abi(wm_buffer buffer) { return {buffer.data, buffer.size}; }
inline std::string_view from_abi(wm_text text) { return {text.data, text.size}; }
inline wm_bytes to_abi(Bytes bytes) { return {bytes.data(), bytes.size()}; }
inline wm_buffer to_abi(Buffer buffer) { return {buffer.data(), buffer.size()}; }
inline wm_text to_abi(std::string_view text) { return {text.data(), text.size()}; }

/// Copies `from` to the start of `to`. Either may be empty.
inline void copy(Bytes from, Buffer to) {
  if (from.size() > to.size()) fail(WM_FAULT, "a copy is larger than its buffer");
  if (!from.empty()) std::memcpy(to.data(), from.data(), from.size());
}

/// Arithmetic on numbers that came from a file.
inline std::uint64_t checked_add(std::uint64_t a, std::uint64_t b) {
  std::uint64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) damaged("a size overflows 64 bits: ", a, " + ", b);
  return sum;
}
inline std::uint64_t checked_mul(std::uint64_t a, std::uint64_t b) {
  std::uint64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) damaged("a size overflows 64 bits: ", a, " x ", b);
  return product;
}

/// The reading functions of a cursor, given its `Bytes take(size)`.
template <class Derived>
class CursorBase {
 public:
  /// The byte order of the fixed-width numbers that follow. It is little-endian at first.
  void set_order(std::endian order) { order_ = order; }

  std::uint8_t u8() { return static_cast<std::uint8_t>(number(1)); }
  std::uint16_t u16() { return static_cast<std::uint16_t>(number(2)); }
  std::uint32_t u32() { return static_cast<std::uint32_t>(number(4)); }
  std::uint64_t u64() { return number(8); }
  std::string_view text(std::uint64_t size) { return as_text(self().take(size)); }

  /// Unsigned LEB128.
  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      const std::uint64_t byte = u8();
      if (shift == 63 && byte > 1) damaged("a number overflows 64 bits");
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
  }

  /// A varint that may not exceed `limit`.
  std::uint64_t varint(std::uint64_t limit, std::string_view what) {
    const std::uint64_t value = varint();
    if (value > limit) damaged(what, " is ", value, ", past the limit of ", limit);
    return value;
  }

  /// A varint size, then that many bytes.
  Bytes sized() { return self().take(varint()); }

 private:
  Derived& self() { return static_cast<Derived&>(*this); }

  std::uint64_t number(unsigned width) {
    std::uint64_t value = 0;
    std::memcpy(&value, self().take(width).data(), width);
    return order_ == std::endian::little ? value : __builtin_bswap64(value) >> (64 - 8 * width);
  }

  std::endian order_ = std::endian::little;
};

/// Reads bytes in memory. Going past their end fails as damage, under the name `what`.
class Cursor : public CursorBase<Cursor> {
 public:
  explicit Cursor(Bytes bytes, const char* what = "the data") : bytes_(bytes), what_(what) {}

  [[nodiscard]] std::uint64_t position() const { return position_; }
  [[nodiscard]] std::uint64_t remaining() const { return bytes_.size() - position_; }

  Bytes take(std::uint64_t size) {
    if (size > remaining()) {
      damaged(what_, " is truncated: expected at least ", checked_add(position_, size),
              " bytes, found ", bytes_.size());
    }
    position_ += size;
    return bytes_.subspan(position_ - size, size);
  }
  Bytes rest() { return take(remaining()); }
  void expect_end() const {
    if (remaining() != 0) damaged(what_, " has ", remaining(), " bytes too many");
  }

 private:
  Bytes bytes_;
  const char* what_;
  std::uint64_t position_ = 0;
};

/// Writes what a Cursor reads, little-endian.
class Builder {
 public:
  Builder& u8(std::uint8_t value) { return number(value, 1); }
  Builder& u16(std::uint16_t value) { return number(value, 2); }
  Builder& u32(std::uint32_t value) { return number(value, 4); }
  Builder& u64(std::uint64_t value) { return number(value, 8); }
  Builder& varint(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_.push_back(static_cast<std::uint8_t>(value | 0x80));
    bytes_.push_back(static_cast<std::uint8_t>(value));
    return *this;
  }
  [[gnu::noinline]] Builder& put(Bytes bytes) {
    bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
    return *this;
  }
  Builder& put(std::string_view text) { return put(as_bytes(text)); }
  Builder& sized(Bytes bytes) { return varint(bytes.size()).put(bytes); }
  Builder& sized(std::string_view text) { return sized(as_bytes(text)); }

  [[nodiscard]] Bytes bytes() const { return bytes_; }
  [[nodiscard]] std::uint64_t size() const { return bytes_.size(); }
  void clear() { bytes_.clear(); }
  std::vector<std::uint8_t> release() { return std::move(bytes_); }

 private:
  Builder& number(std::uint64_t value, unsigned width) {
    return put({reinterpret_cast<const std::uint8_t*>(&value), width});
  }

  std::vector<std::uint8_t> bytes_;
};

}  // namespace wm
