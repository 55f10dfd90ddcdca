#include <boost/test/unit_test.hpp>

#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(byte_planes)

BOOST_AUTO_TEST_CASE(every_target_gives_the_defined_planes_at_every_tail_length) {
  rig::for_each_simd_target([] {
    for (const std::int64_t width : {2, 4, 8}) {
      rig::Step step("byte-planes", {{"width", width}});
      for (std::size_t size = 0; size <= 600; ++size) {
        const rig::Data input = rig::random_bytes(size, size);
        std::vector<rig::Data> expected(width);
        for (std::size_t i = 0; i < size; ++i) expected[i % width].push_back(input[i]);

        const rig::Encoded encoded = step.encode(input).value();
        BOOST_REQUIRE(encoded.streams == expected);
        BOOST_REQUIRE(step.decode(encoded) == input);
      }
    }
  });
}

BOOST_AUTO_TEST_CASE(the_width_follows_the_type_and_other_types_are_declined) {
  rig::Step step("byte-planes");
  const rig::Data input = rig::random_bytes(288, 1);
  BOOST_CHECK_EQUAL(step.encode(input, {"f32", 4, 1}).value().streams.size(), 4U);
  BOOST_CHECK(!step.encode(input, {"u8", 1, 1}));
  BOOST_CHECK(!step.encode(input, {"q4_k", 144, 256}));
}

BOOST_AUTO_TEST_CASE(a_plane_of_the_wrong_length_is_damage) {
  rig::Step step("byte-planes");
  rig::Encoded encoded = step.encode(rig::random_bytes(64, 1), {"f16", 2, 1}).value();
  encoded.streams[1].pop_back();
  BOOST_CHECK_THROW(step.decode(encoded), wm::Error);
}

BOOST_AUTO_TEST_SUITE_END()
