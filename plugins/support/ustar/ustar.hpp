// Tar members with fixed metadata: regular files, mode 644, owner 0 and time 0.
#pragma once

#include <weightmill/sdk/writer.hpp>

#include <array>

namespace ustar {

inline constexpr std::uint64_t kBlockSize = 512;
inline constexpr std::uint64_t kEndMarkerSize = 2 * kBlockSize;
/// The largest size that fits a header without a PAX record.
inline constexpr std::uint64_t kMaxPlainSize = (std::uint64_t{1} << 33) - 1;

using Block = std::array<std::uint8_t, kBlockSize>;

constexpr std::uint64_t round_up(std::uint64_t size, std::uint64_t unit = kBlockSize) {
  return (size + unit - 1) / unit * unit;
}

/// The header of a member with an ASCII name of at most 100 bytes and at most kMaxPlainSize.
Block header(std::string_view name, std::uint64_t size);

/// The size in a header that is, byte for byte, `header(name, size)`.
std::optional<std::uint64_t> size_if_header(const Block& block, std::string_view name);

/// Writes members to a writer's only output.
class Output {
 public:
  explicit Output(const wm::Writing& writing) : writing_(writing) {}

  [[nodiscard]] std::uint64_t position() const { return position_; }

  /// Pads the last member and starts the next, with PAX records if its name or size needs them.
  /// The name is UTF-8.
  void begin(std::string_view name, std::uint64_t size);
  void write(wm::Bytes bytes);
  /// Writes records that the host keeps, which have this size in all.
  void write_kept(std::uint64_t count, std::uint64_t size);
  /// Writes zeros up to a multiple of `unit`.
  void pad(std::uint64_t unit = kBlockSize);
  /// Pads the last member and writes the end marker.
  void end();

 private:
  const wm::Writing& writing_;
  std::uint64_t position_ = 0;
};

}  // namespace ustar
