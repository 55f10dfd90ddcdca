// No result depends on the rounding or flush-to-zero mode of the calling program.
#include <weightmill/weightmill.hpp>

#include <boost/test/unit_test.hpp>

#include "float_modes.hpp"
#include "os/file.hpp"
#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(float_mode)

using namespace weightmill;

void check_step(const char* name, const rig::Values& values, const rig::Data& input, wm::Type type,
                u64 row_bytes) {
  rig::Step step(name, values);
  const rig::Encoded encoded = step.encode(input, type, row_bytes).value();
  rig::check_in_every_mode(
      [&] { return std::pair(step.encode(input, type, row_bytes), step.decode(encoded)); });
}

constexpr u64 kSide = 128;

/// Integers that form a bell, whose rows have much in common.
std::vector<int> integers() {
  const rig::Data dice = rig::random_bytes(2 * kSide * kSide, 1);
  std::vector<int> numbers(kSide * kSide);
  for (u64 at = 0; at < numbers.size(); ++at) {
    const int shared = (dice[at / kSide] - 128) * (dice[kSide + at % kSide] - 128) / 512;
    numbers[at] = (dice[2 * at] + dice[2 * at + 1] - 255) / 8 + shared;
  }
  return numbers;
}

BOOST_AUTO_TEST_CASE(a_codec_that_decodes_with_floats_is_called_in_the_default_mode) {
  wm::Builder floats;
  for (u64 at = 0; const int number : integers()) {
    const u64 row = at++ / kSide;
    const float scale = (row % 8 == 0 ? 1e-41F : 1e-3F) * static_cast<float>(row + 3) / 7;
    const int code = number / 4;
    floats.u32(std::bit_cast<std::uint32_t>(scale * static_cast<float>(code)));
  }
  check_step("widened", {}, floats.release(), {"f32", 4, 1}, 4 * kSide);
}

BOOST_AUTO_TEST_CASE(a_codec_that_fits_with_floats_is_called_in_the_default_mode) {
  const std::vector<int> numbers = integers();
  check_step("packed-model", {{"effort", std::string("max")}}, {numbers.begin(), numbers.end()},
             {"i8", 1, 1}, kSide);
}

BOOST_AUTO_TEST_CASE(views_compute_in_the_default_mode_on_every_thread) {
  constexpr u64 kCount = 1 << 21;
  const std::string header = cat(
      R"({"a.weight_scale":{"dtype":"F32","shape":[],"data_offsets":[0,4]},)",
      R"("a.weight":{"dtype":"F8_E4M3","shape":[1024,2048],"data_offsets":[4,)", 4 + kCount, "]}}");
  wm::Builder file;
  // The smaller products are subnormal.
  file.u64(header.size()).put(header).u32(std::bit_cast<std::uint32_t>(1.1e-37F));
  std::string folder = join_path(scratch_folder(), "weightmill-floats-XXXXXX");
  BOOST_REQUIRE(mkdtemp(folder.data()) != nullptr);
  const std::string path = join_path(folder, "model.safetensors");
  File(path, Open::kReplace).write(file.put(rig::random_bytes(kCount, 2)).bytes());
  const Model model =
      Model::open({path}, {.threads = 3}).through("safetensors", {"dequantize.scales=true"});
  BOOST_TEST(model.read("a.weight").size() == 4 * kCount);
  rig::check_in_every_mode([&] { return model.read("a.weight"); });
  remove_tree(folder);
}

BOOST_AUTO_TEST_SUITE_END()
