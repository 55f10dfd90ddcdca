#include <weightmill/plugin.hpp>

#include "support/ggml/types.hpp"
#include "transforms/nibbles/kernel.hpp"

namespace {

constexpr std::array kTypes{ggml::kU4x1.type, ggml::kU4x8.type, ggml::kU4x16.type,
                            ggml::kU4x32.type, ggml::kU4x64.type};

std::uint8_t element_run(const wm::Type& type) {
  for (const wm::Type& known : kTypes) {
    if (wm::is(type, known)) return static_cast<std::uint8_t>(type.block_bytes);
  }
  return 1;
}

struct Nibbles {
  static bool plan(wm::Encoder& step) { return encode(step); }

  static bool encode(wm::Encoder& step) {
    const wm::Stream input = step.input();
    const std::uint8_t run = step.text("order") == "element" ? element_run(input.type) : 1;
    step.set_header({&run, 1});
    const wm::Buffer items =
        step.output(nullptr, 2 * input.bytes.size(), ggml::kU8.type, 2 * input.row_bytes);
    nibbles::unpack(input.bytes.data(), input.bytes.size(), run, items.data());
    return true;
  }

  static void decode(wm::Decoder& step) {
    wm::Cursor header = step.header();
    const std::size_t run = header.u8();
    header.expect_end();
    if (!nibbles::is_run(run)) wm::damaged("a run has ", run, " bytes, not 1, 8, 16, 32 or 64");
    step.expect_streams(1);
    const wm::Buffer out = step.restored();
    nibbles::pack(step.stream(0, 2 * out.size()).data(), run, out.data(), out.size());
  }
};

}  // namespace

WEIGHTMILL_PLUGINS(wm::Plugin("nibbles", "Unpacks 4-bit values, one to a byte")
                       .choice("order", "element", "element,byte",
                               "the order of the weights, or each byte's low then high nibble")
                       .transform<Nibbles>({.types = kTypes}))
