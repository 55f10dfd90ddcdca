#include <weightmill/plugin.hpp>

#include "support/ggml/types.hpp"
#include "transforms/scale6/kernel.hpp"

namespace scale6 {
namespace {

// In the order of Packing.
constexpr std::array kTypes{ggml::kScale6Q4.type, ggml::kScale6Q3.type, ggml::kScale6Iq4.type,
                            ggml::kScale6Iq4.in_order(true)};

struct Scale6 {
  static bool plan(wm::Encoder& step) { return encode(step); }

  static bool encode(wm::Encoder& step) {
    const wm::Stream input = step.input();
    std::uint8_t number = 0;
    while (number < kTypes.size() && !wm::is(input.type, kTypes[number])) ++number;
    if (number == kTypes.size()) return false;
    step.set_header({&number, 1});

    const Packing packing{number};
    const Group group = group_of(packing);
    const std::size_t groups = input.bytes.size() / group.packed;
    const wm::Bytes tail = input.bytes.subspan(groups * group.packed);
    const std::uint64_t row =
        input.row_bytes % group.packed == 0 ? input.row_bytes / group.packed : 0;
    const wm::Buffer scales = step.output("scales", groups * group.scales + tail.size(),
                                          ggml::kU8.type, row * group.scales);
    wm::Buffer mins;
    if (group.mins != 0) {
      mins = step.output("mins", groups * group.mins, ggml::kU8.type, row * group.mins);
    }
    unpack(packing, groups, input.bytes.data(), scales.data(), mins.data());
    wm::copy(tail, scales.last(tail.size()));
    return true;
  }

  static void decode(wm::Decoder& step) {
    wm::Cursor header = step.header();
    const std::uint8_t number = header.u8();
    header.expect_end();
    if (number >= kTypes.size()) wm::damaged("packing ", number, " is unknown");

    const Packing packing{number};
    const Group group = group_of(packing);
    const wm::Buffer out = step.restored();
    const std::size_t groups = out.size() / group.packed;
    const wm::Buffer tail = out.subspan(groups * group.packed);
    step.expect_streams(group.mins != 0 ? 2 : 1);
    const wm::Bytes scales = step.stream(0, groups * group.scales + tail.size());
    const wm::Bytes mins = group.mins != 0 ? step.stream(1, groups * group.mins) : wm::Bytes();
    pack(packing, groups, scales.data(), mins.data(), out.data());
    wm::copy(scales.last(tail.size()), tail);
  }
};

}  // namespace
}  // namespace scale6

WEIGHTMILL_PLUGINS(wm::Plugin("scale6", "Unpacks ggml's 6-bit scales and mins, one to a byte")
                       .transform<scale6::Scale6>({.outputs = "scales,mins",
                                                   .types = scale6::kTypes}))
