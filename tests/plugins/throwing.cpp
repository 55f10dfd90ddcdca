// Steps that throw what the SDK does not expect.
#include <weightmill/plugin.hpp>

#include <array>

namespace {

struct Throwing {
  static bool encode(wm::Encoder& step) {
    if (step.flag("standard")) throw std::out_of_range("the table has no such row");
    throw 7;
  }
  static void decode(wm::Decoder& /*step*/) {}
};

}  // namespace

WEIGHTMILL_PLUGINS(wm::Plugin("throwing", "Throws")
                       .flag("standard", true, "throw a std::exception")
                       .codec<Throwing>({.types = std::array{wm::Type{"listed", 2, 1}}}))
