#include <boost/test/unit_test.hpp>

#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(packed_model)

constexpr wm::Type kI32{"i32", 4, 1};
constexpr wm::Type kU8{"u8", 1, 1};
constexpr std::size_t kSide = 192;
constexpr std::size_t kGroup = 32;

rig::Step step_with(const char* effort) {
  return rig::Step("packed-model", {{"effort", std::string(effort)}});
}

/// Codes from 0 to `top` by output and input. They form a bell, and each group has one at an end.
rig::Data grouped_codes(unsigned top, std::size_t count = kSide * kSide) {
  const rig::Data dice = rig::random_bytes(3 * count, top);
  rig::Data codes(count);
  for (std::size_t at = 0; at < count; ++at) {
    const unsigned sum = dice[3 * at] + dice[3 * at + 1] + dice[3 * at + 2];
    codes[at] = static_cast<std::uint8_t>((top + 1) * (sum + 192) / 1152);
  }
  for (std::size_t first = 0; first + kGroup <= count; first += kGroup) {
    const std::size_t peak = first + dice[3 * first] % kGroup;
    codes[peak] = static_cast<std::uint8_t>(dice[3 * first + 1] % 2 * top);
  }
  return codes;
}

/// As a file has them whose outputs take turns after `run` inputs.
rig::Data in_runs(const rig::Data& codes, std::size_t run) {
  rig::Data moved(codes.size());
  for (std::size_t at = 0; at < codes.size(); ++at) {
    const std::size_t input = at % kSide;
    moved[(input / run * kSide + at / kSide) * run + input % run] = codes[at];
  }
  return moved;
}

rig::Data paired(const rig::Data& nibbles) {
  rig::Data bytes(nibbles.size() / 2);
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    bytes[at] = static_cast<std::uint8_t>(nibbles[2 * at] | nibbles[2 * at + 1] << 4);
  }
  return bytes;
}

std::size_t round_trip(const char* effort, const rig::Data& input, wm::Type type,
                       std::size_t row_bytes = 0) {
  rig::Step step = step_with(effort);
  return rig::round_trip_on_every_target(step, input, type, row_bytes);
}

BOOST_AUTO_TEST_CASE(every_target_agrees_at_every_tail_of_a_round_and_a_tile) {
  for (const std::size_t size : {8192, 8193, 8319, 8320, 8448, 12287, 12288}) {
    BOOST_CHECK_LT(round_trip("fast", paired(grouped_codes(15, 2 * size)), kU8), size * 9 / 10);
  }
}

BOOST_AUTO_TEST_CASE(a_flag_tells_narrow_groups_from_wide_ones) {
  for (const std::size_t group : {32, 64}) {
    rig::Data codes = rig::random_bytes(1 << 16, group);
    const rig::Data narrow = rig::random_bytes(codes.size() / group, 1);
    for (std::size_t at = 0; at < codes.size(); ++at)
      codes[at] = static_cast<std::uint8_t>(codes[at] % (narrow[at / group] < 128 ? 4 : 16));
    // Half the codes take two bits and half take four. One table would spend 3.55.
    BOOST_CHECK_LT(round_trip("fast", paired(codes), kI32), codes.size() * 32 / 80);
  }
}

BOOST_AUTO_TEST_CASE(max_effort_finds_the_groups_in_every_layout) {
  // Knowing that a group has exactly one peak is worth log2(e) bits.
  constexpr std::size_t kSaving = kSide * kSide / kGroup / 8 / 2;
  const rig::Data codes = grouped_codes(15);
  const std::size_t plain = round_trip("fast", paired(codes), kI32, kSide / 2);
  const std::size_t by_row = round_trip("max", paired(codes), kI32, kSide / 2);
  BOOST_CHECK_LT(by_row, plain - kSaving);
  BOOST_CHECK_LT(round_trip("max", paired(in_runs(codes, 1)), kI32, kSide / 2), by_row + 8);
  BOOST_CHECK_LT(round_trip("max", paired(in_runs(codes, 8)), kI32, 4 * kSide), by_row + 8);
}

BOOST_AUTO_TEST_CASE(max_effort_learns_what_the_rows_have_in_common_without_their_length) {
  rig::Data codes = grouped_codes(127);
  const rig::Data signs = rig::random_bytes(2 * kSide, 5);
  for (std::size_t at = 0; at < codes.size(); ++at) {
    const bool is_high = (signs[at / kSide] ^ signs[kSide + at % kSide]) < 128;
    codes[at] = static_cast<std::uint8_t>(codes[at] + (is_high ? 96 : 32));
  }
  BOOST_CHECK_LT(round_trip("max", codes, kU8), round_trip("fast", codes, kU8) * 97 / 100);
}

BOOST_AUTO_TEST_CASE(integers_repeats_noise_and_other_types_are_declined) {
  const rig::Data codes = paired(grouped_codes(15));
  rig::Data integers = rig::random_bytes(codes.size(), 2);
  for (std::size_t at = 0; at < integers.size(); ++at) integers[at] &= at % 4 < 2 ? 0xFF : 0;
  rig::Data twice = codes;
  twice.insert(twice.end(), codes.begin(), codes.end());
  for (const char* effort : {"fast", "max"}) {
    rig::Step step = step_with(effort);
    BOOST_CHECK(step.encode(codes, kI32));
    BOOST_CHECK(!step.encode(integers, kI32));
    BOOST_CHECK(!step.encode(twice, kI32));
    BOOST_CHECK(!step.encode(rig::random_bytes(codes.size(), 3), kI32));
    BOOST_CHECK(!step.encode(codes, {"f32", 4, 1}));
    BOOST_CHECK(!step.encode(std::span(codes).first(codes.size() - 1), kI32));
  }
}

BOOST_AUTO_TEST_CASE(a_damaged_stream_is_an_error_or_other_bytes_and_never_a_crash) {
  for (const char* effort : {"fast", "max"}) {
    for (const rig::Data& input : {paired(grouped_codes(15)), grouped_codes(255)}) {
      rig::Step step = step_with(effort);
      const rig::Encoded intact = step.encode(input, kI32, input.size() / kSide).value();
      const rig::Data& stream = intact.streams[0];
      for (std::size_t at = 0; at < stream.size(); at += 1 + at / 8) {
        rig::Encoded encoded = intact;
        encoded.streams[0][at] ^= static_cast<std::uint8_t>(1 << at % 8);
        try {
          BOOST_CHECK_EQUAL(step.decode(encoded).size(), input.size());
        } catch (const wm::Error& error) {
          BOOST_CHECK_EQUAL(error.status(), WM_DAMAGED);
        }
        encoded.streams = {rig::Data(stream.begin(), stream.end() - 1 - at)};
        BOOST_CHECK_THROW(step.decode(encoded), wm::Error);
      }
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
