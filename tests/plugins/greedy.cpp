// A reader that vies with the bundled one for .npy files, and names their bytes otherwise.
#include <weightmill/plugin.hpp>

#include <cstdlib>

namespace {

struct Greedy {
  static unsigned bid(std::string_view path, wm::Bytes /*head*/) {
    if (!path.ends_with(".npy")) return 0;
    return std::getenv("GREEDY_LOSES") != nullptr ? 60 : 100;
  }

  static void describe(const wm::Source& source, wm::Description& out) {
    const std::uint64_t items = source.size() / 4;
    out.add({.name = "array", .type = {"f32", 4, 1}, .shape = {&items, 1}}, 0, 4 * items);
  }
};

}  // namespace

WEIGHTMILL_PLUGINS(wm::Plugin("greedy", "Reads a whole .npy file as floats").reader<Greedy>())
