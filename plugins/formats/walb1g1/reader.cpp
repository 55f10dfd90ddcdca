#include <array>

#include "support/names/names.hpp"
#include "walb1g1.hpp"

namespace walb1g1 {
namespace {

void expect_field(const char* field, std::uint64_t found, std::uint64_t expected) {
  if (found != expected) {
    wm::damaged(field, " is ", found, ", but the shape and group size make it ", expected);
  }
}

Geometry read_header(const wm::Source& source) {
  const auto bytes = source.read(0, kHeaderBytes);
  wm::Cursor header(bytes);
  if (header.text(kMagic.size()) != kMagic) wm::damaged("not a WALB1G1 file: the magic is wrong");
  if (const std::uint32_t version = header.u32(); version != kVersion) {
    wm::damaged("WALB1G1 version ", version, " is not supported, only ", kVersion);
  }
  const Geometry geometry{.rows = header.u32(), .cols = header.u32(), .group_size = header.u16()};
  if (geometry.rows == 0 || geometry.cols == 0) {
    wm::damaged("the shape [", geometry.rows, ", ", geometry.cols, "] is not positive");
  }
  if (geometry.group_size == 0 || geometry.group_size % 8 != 0) {
    wm::damaged("the group size ", geometry.group_size, " is not a positive multiple of 8");
  }
  expect_field("the padding", header.u16(), geometry.padding());
  expect_field("the group count", header.u64(), geometry.groups());
  expect_field("the length of the codes", header.u64(), geometry.code_bytes());
  const std::uint64_t scale_bytes = header.u64();
  if (scale_bytes % kScaleBytes != 0) {
    wm::damaged("the length of the F16 scales, ", scale_bytes, ", is odd");
  }
  expect_field("the length of the scales", scale_bytes, geometry.scale_bytes());

  const std::uint64_t size = kHeaderBytes + geometry.code_bytes() + scale_bytes;
  if (source.size() != size) {
    wm::damaged(source.size() < size ? "truncated" : "too long", ": expected ", size,
                " bytes, found ", source.size());
  }
  return geometry;
}

void check_scales(const wm::Source& source, const Geometry& geometry) {
  constexpr std::uint16_t kInfinity = 0x7C00;
  wm::SourceCursor scales(source, kHeaderBytes + geometry.code_bytes());
  for (std::uint64_t group = 0, groups = geometry.groups(); group < groups; ++group) {
    // Every NaN and every negative number lies above infinity.
    if (const std::uint16_t scale = scales.u16(); scale == 0 || scale >= kInfinity) {
      wm::damaged("the scale of ", geometry.locate(group), " is not ",
                  (scale & kInfinity) == kInfinity ? "finite" : "positive");
    }
  }
}

}  // namespace

unsigned Reader::bid(std::string_view path, wm::Bytes head) {
  if (wm::as_text(head).starts_with(kMagic)) return 100;
  return names::promises(path, ".walb1") || names::promises(path, ".waltb1") ? 1 : 0;
}

void Reader::describe(const wm::Source& source, wm::Description& out) {
  const Geometry geometry = read_header(source);
  check_scales(source, geometry);

  const std::uint64_t codes = geometry.code_bytes();
  const std::uint64_t scales = geometry.scale_bytes();
  const std::array shape{geometry.rows, geometry.cols};
  const std::array parts{
      wm::Part{"codes", {"bit", 1, 8}, kHeaderBytes, codes, codes / geometry.rows},
      wm::Part{"scales", {"f16", 2, 1}, kHeaderBytes + codes, scales, scales / geometry.rows}};
  out.add(wm::Tensor{.name = names::stem(source.path()),
                     .type = {"walb1g1", 0, 0},
                     .shape = shape,
                     .parts = parts});
  out.add(wm::Attribute{kGroupSizeKey, wm::cat(geometry.group_size)});
}

}  // namespace walb1g1
