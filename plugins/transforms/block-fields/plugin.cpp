#include <weightmill/plugin.hpp>

#include "support/ggml/types.hpp"
#include "transforms/block-fields/kernel.hpp"
#include "transforms/block-fields/layout.hpp"

namespace block_fields {
namespace {

std::span<const wm::Type> block_types() {
  static const std::vector<wm::Type> types = [] {
    std::vector<wm::Type> found;
    for (const ggml::Layout& layout : ggml::kLayouts) {
      if (layout.type().block_items > 1) found.push_back(layout.type());
    }
    return found;
  }();
  return types;
}

void add_place(std::vector<Place>& places, std::size_t size) {
  places.push_back({places.empty() ? 0 : block_size(places), size});
}

struct BlockFields {
  static bool plan(wm::Encoder& step) { return encode(step); }

  static bool encode(wm::Encoder& step) {
    const wm::Stream input = step.input();
    const std::string_view layout = step.text("layout");
    const auto fields = layout == "auto" ? known_layout(input.type) : parse_layout(layout);
    if (fields.empty()) return false;

    std::vector<Place> places;
    wm::Builder header;
    for (const Field& field : fields) {
      add_place(places, field.size);
      header.varint(field.size);
    }
    const std::size_t block = block_size(places);
    if (input.type.block_bytes != 0 && block % input.type.block_bytes != 0) {
      wm::fail(WM_USAGE, "the layout has ", block, " bytes, but a block of ", input.type.name,
               " has ", input.type.block_bytes);
    }
    step.set_header(header.bytes());

    const std::uint64_t row_blocks = input.row_bytes % block == 0 ? input.row_bytes / block : 0;
    std::array<std::uint8_t*, kMaxFields> out{};
    for (std::size_t i = 0; i < fields.size(); ++i) {
      const Field& field = fields[i];
      const std::size_t size = stream_size(input.bytes.size(), block, places[i]);
      out[i] = step.output(field.name.c_str(), size, field.type, row_blocks * field.size).data();
    }
    split(input.bytes.data(), input.bytes.size(), places, out.data());
    return true;
  }

  static void decode(wm::Decoder& step) {
    const std::size_t count = step.stream_count();
    if (count == 0 || count > kMaxFields) {
      wm::damaged("there are ", count, " fields, not 1 to ", kMaxFields);
    }
    std::vector<Place> places;
    wm::Cursor header = step.header();
    while (places.size() < count) {
      add_place(places, header.varint(kMaxFieldBytes, "the size of a field"));
      if (places.back().size == 0) wm::damaged("a field is empty");
    }
    header.expect_end();

    const wm::Buffer out = step.restored();
    std::array<const std::uint8_t*, kMaxFields> in{};
    for (std::size_t i = 0; i < count; ++i) {
      in[i] = step.stream(i, stream_size(out.size(), block_size(places), places[i])).data();
    }
    merge(in.data(), places, out.data(), out.size());
  }
};

}  // namespace
}  // namespace block_fields

WEIGHTMILL_PLUGINS(
    wm::Plugin("block-fields", "Splits quantised blocks into a stream for each field")
        .text("layout", "auto",
              "a block's fields, as 'd:f16 qs:u4x16*2 rest:6'; auto follows the type")
        .transform<block_fields::BlockFields>({.outputs = "d,dmin,packed,qs,...",
                                               .types = block_fields::block_types()}))
