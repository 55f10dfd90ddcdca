// The exponent of a BF16 or F32 value straddles two bytes. This transform gives it a byte of its
// own, which a codec can shrink, and leaves the sign and mantissa, which are noise, in the rest.
#include <weightmill/plugin.hpp>

#include <array>

namespace {

constexpr std::array<wm::Type, 2> kTypes{{{"bf16", 2, 1}, {"f32", 4, 1}}};

struct Exponents {
  static bool encode(wm::Encoder& step) {
    const wm::Stream input = step.input();
    if (!wm::is(input.type, kTypes[0]) && !wm::is(input.type, kTypes[1])) return false;
    const auto width = static_cast<std::uint8_t>(input.type.block_bytes);
    if (input.bytes.size() % width != 0) return false;
    step.set_header({&width, 1});  // Decoding is told no type.

    const std::size_t count = input.bytes.size() / width;
    const wm::Buffer exponents = step.output("exponents", count);
    std::uint8_t* rest = step.output("rest", count * (width - 1)).data();
    const std::uint8_t* in = input.bytes.data();
    for (std::uint8_t& exponent : exponents) {
      for (int byte = 2; byte < width; ++byte) *rest++ = *in++;
      exponent = static_cast<std::uint8_t>(in[1] << 1 | in[0] >> 7);
      *rest++ = (in[1] & 0x80) | (in[0] & 0x7F);
      in += 2;
    }
    return true;
  }

  // The header and the streams may be damaged, so every size is checked.
  static void decode(wm::Decoder& step) {
    const std::uint8_t width = step.header().u8();
    const wm::Buffer values = step.restored();
    if ((width != 2 && width != 4) || values.size() % width != 0) wm::damaged("a wrong width");

    const std::size_t count = values.size() / width;
    const std::uint8_t* rest = step.stream(1, count * (width - 1)).data();
    std::uint8_t* out = values.data();
    for (const std::uint8_t exponent : step.stream(0, count)) {
      for (int byte = 2; byte < width; ++byte) *out++ = *rest++;
      *out++ = static_cast<std::uint8_t>(exponent << 7 | (*rest & 0x7F));
      *out++ = static_cast<std::uint8_t>(exponent >> 1 | (*rest++ & 0x80));
    }
  }
};

}  // namespace

WEIGHTMILL_PLUGINS(wm::Plugin("exponents", "Parts the exponents of floats from their other bits")
                       .transform<Exponents>({.outputs = "exponents,rest", .types = kTypes}))
