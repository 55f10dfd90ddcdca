#include "support/nibble-rans/nibble_rans.hpp"

#include <boost/test/unit_test.hpp>

#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(nibble_coder)

using namespace nibble_rans;

/// The nibble 0 has so many slots, and 14 and 15 have the rest.
Table table_with(std::uint8_t most) {
  Table table{};
  table.frequency[0] = most;
  table.frequency[14] = 1;
  table.frequency[15] = static_cast<std::uint8_t>(kSlots - 1 - most);
  table.set_starts();
  return table;
}

rig::Data encode(const Tables& tables, const rig::Data& nibbles, const rig::Data& classes) {
  rig::Data room(Encoder::room_for(nibbles.size()));
  Encoder encoder(tables, room);
  BOOST_REQUIRE(encoder.prepend(nibbles, classes.data(), {}));
  const wm::Bytes coded = encoder.finish();
  return {coded.begin(), coded.end()};
}

// About one step in a million has a quotient that rounds up to 2^16. With an area above 2^15, only
// an estimate that wraps to 0 leaves a remainder whose sign is right.
BOOST_AUTO_TEST_CASE(every_target_agrees_where_one_nibble_has_nearly_all_slots) {
  const std::array by_class{table_with(kMaxFrequency)};
  rig::Data nibbles = rig::random_bytes(std::size_t{1} << 23, 1);
  for (std::uint8_t& nibble : nibbles) nibble = nibble < 240 ? 0 : 14 + nibble % 2;
  const rig::Data classes(nibbles.size() / 32);
  const Tables tables{by_class, 32, 0};
  const rig::Data coded = encode(tables, nibbles, classes);
  rig::for_each_simd_target([&] {
    BOOST_REQUIRE(encode(tables, nibbles, classes) == coded);
    rig::Data restored(nibbles.size());
    Decoder decoder(tables, coded, restored.size());
    decoder.decode(classes.data(), restored, {});
    decoder.finish();
    BOOST_REQUIRE(restored == nibbles);
  });
}

BOOST_AUTO_TEST_SUITE_END()
