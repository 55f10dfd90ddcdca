// WALB1G1: a matrix of one sign bit a weight and one F16 scale a group. README.md has the layout.
#pragma once

#include <weightmill/plugin.hpp>

namespace walb1g1 {

inline constexpr std::string_view kMagic{"WALB1G1\0", 8};
inline constexpr std::uint32_t kVersion = 1;
inline constexpr std::uint64_t kHeaderBytes = 48;
inline constexpr std::uint64_t kScaleBytes = 2;
inline constexpr std::int64_t kMaxGroupSize = 65528;
/// The attribute that carries the group size to a writer, through other formats too.
inline constexpr std::string_view kGroupSizeKey = "walb1g1.group_size";

/// The sizes that follow from a shape and a group size. None overflows: rows and cols fit 32 bits.
struct Geometry {
  std::uint64_t rows;
  std::uint64_t cols;
  std::uint64_t group_size;

  [[nodiscard]] std::uint64_t row_groups() const { return (cols + group_size - 1) / group_size; }
  [[nodiscard]] std::uint64_t padding() const { return row_groups() * group_size - cols; }
  [[nodiscard]] std::uint64_t groups() const { return rows * row_groups(); }
  [[nodiscard]] std::uint64_t code_bytes() const { return groups() * (group_size / 8); }
  [[nodiscard]] std::uint64_t scale_bytes() const { return groups() * kScaleBytes; }

  /// "group 5 (row 2, columns 128 to 255)".
  [[nodiscard]] std::string locate(std::uint64_t group) const {
    const std::uint64_t first = group % row_groups() * group_size;
    return wm::cat("group ", group, " (row ", group / row_groups(), ", columns ", first, " to ",
                   std::min(first + group_size, cols) - 1, ")");
  }
};

struct Reader {
  static unsigned bid(std::string_view path, wm::Bytes head);
  static void describe(const wm::Source& source, wm::Description& out);
};

struct Writer {
  static constexpr std::uint64_t kBufferBytes = std::uint64_t{256} << 10;
  static void write(wm::Writing& out);
};

}  // namespace walb1g1
