#include <boost/test/unit_test.hpp>

#include <cmath>

#include "rig.hpp"
#include "support/minifloat/minifloat.hpp"

BOOST_AUTO_TEST_SUITE(float_model)

constexpr wm::Type kBf16{"bf16", 2, 1};
constexpr wm::Type kF16{"f16", 2, 1};
constexpr wm::Type kF32{"f32", 4, 1};
constexpr wm::Type kE4M3{"f8_e4m3", 1, 1};
constexpr wm::Type kE5M2{"f8_e5m2", 1, 1};
constexpr std::array kTypes{kBf16, kF16, kF32, kE4M3, kE5M2};
constexpr std::array kEfforts{"fast", "max"};
enum Method { kStored, kPlanes, kRanks, kContexts, kFineRanks, kLeaning };

using Values = std::vector<float>;

rig::Step codec(const std::string& effort) {
  return rig::Step("float-model", {{"effort", effort}});
}
int method_of(const rig::Encoded& encoded) { return encoded.step.header.at(1); }

/// Nearly normal, with a deviation of 1.
Values normal(std::size_t count, std::uint64_t seed) {
  const rig::Data noise = rig::random_bytes(8 * count, seed);
  Values values(count);
  for (std::size_t i = 0; i < count; ++i) {
    std::array<std::int16_t, 4> parts{};
    std::memcpy(parts.data(), &noise[8 * i], 8);
    values[i] = static_cast<float>(parts[0] + parts[1] + parts[2] + parts[3]) / 37837.2F;
  }
  return values;
}

/// Rows and columns have scales of their own, and columns have a mean of `lean` deviations.
Values weights(std::size_t count, std::size_t row_length, float lean = 0) {
  Values values = normal(count, 1);
  const Values traits = normal(count / row_length + 1 + 2 * row_length, 2);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t column = i % row_length;
    const float octaves = traits[column] + traits[2 * row_length + i / row_length];
    values[i] = (values[i] + lean * traits[row_length + column]) * std::exp2(octaves / 2);
  }
  return values;
}

rig::Data as(wm::Type type, const Values& values) {
  rig::Data bytes(values.size() * type.block_bytes);
  const std::string_view name = type.name;
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::uint32_t bits = minifloat::bits_of(values[i]);
    if (name == "bf16") bits >>= 16;
    if (name == "f16") bits = minifloat::to_f16(values[i]);
    if (name == "f8_e5m2") bits = minifloat::to_f16(values[i]) >> 8;
    if (name == "f8_e4m3") bits = bits >> 31 << 7 | (minifloat::to_f16(values[i] / 64) >> 7 & 0x7F);
    std::memcpy(&bytes[i * type.block_bytes], &bits, type.block_bytes);
  }
  return bytes;
}

rig::Encoded round_trip(rig::Step& step, const rig::Data& input, wm::Type type,
                        std::size_t row_length) {
  rig::Encoded encoded = step.encode(input, type, row_length * type.block_bytes).value();
  BOOST_REQUIRE(step.decode(encoded) == input);
  return encoded;
}

bool is_refused(rig::Step& step, const rig::Encoded& encoded) {
  try {
    step.decode(encoded);
    return false;
  } catch (const wm::Error& error) {
    BOOST_REQUIRE_EQUAL(error.status(), WM_DAMAGED);
    return true;
  }
}

double bits_each(const rig::Encoded& encoded, std::size_t count) {
  return 8.0 * static_cast<double>(encoded.size()) / static_cast<double>(count);
}

BOOST_AUTO_TEST_CASE(every_target_writes_the_same_bytes_for_ragged_rows) {
  for (const std::size_t row_length : {3, 75, 96}) {
    const Values values = weights(9000 + row_length, row_length, row_length == 75 ? 2 : 0);
    for (const wm::Type type : kTypes) {
      const rig::Data input = as(type, values);
      for (const char* effort : kEfforts) {
        rig::Step step = codec(effort);
        const rig::Encoded expected = round_trip(step, input, type, row_length);
        if (type.block_bytes > 1)
          BOOST_CHECK_EQUAL(method_of(expected), effort == kEfforts[0] ? kRanks : kContexts);
        rig::for_each_simd_target(
            [&] { BOOST_REQUIRE(round_trip(step, input, type, row_length) == expected); });
      }
    }
  }
}

// Rounded to three mantissa bits, a normal number of known scale takes 6.49 bits.
BOOST_AUTO_TEST_CASE(fp8_takes_fine_ranks_unless_single_values_stand_out) {
  rig::Step step = codec("fast");
  Values values = weights(300 * 200, 200);
  for (float& value : values) value *= 4;
  const rig::Encoded expected = round_trip(step, as(kE4M3, values), kE4M3, 200);
  BOOST_CHECK_EQUAL(method_of(expected), kFineRanks);
  BOOST_CHECK_LT(bits_each(expected, values.size()), 6.65);
  rig::for_each_simd_target(
      [&] { BOOST_REQUIRE(round_trip(step, as(kE4M3, values), kE4M3, 200) == expected); });

  rig::Encoded older = expected;
  older.step.wire_version = 1;
  BOOST_CHECK_THROW(step.decode(older), wm::Error);

  const rig::Data pruned = rig::random_bytes(values.size(), 7);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = pruned[i] < 80 ? 0 : values[i];
  BOOST_CHECK_NE(method_of(round_trip(step, as(kE4M3, values), kE4M3, 200)), kFineRanks);
}

// No means, weak ones and strong ones each have a loop of their own.
BOOST_AUTO_TEST_CASE(signs_lean_alike_on_every_target) {
  rig::Step step = codec("max");
  const auto check = [&](wm::Type type, std::size_t count, float lean) {
    const rig::Data input = as(type, weights(count, 200, lean));
    const rig::Encoded expected = round_trip(step, input, type, 200);
    BOOST_CHECK_EQUAL(method_of(expected), kLeaning);
    rig::for_each_simd_target(
        [&] { BOOST_REQUIRE(round_trip(step, input, type, 200) == expected); });
    rig::Encoded older = expected;
    older.step.wire_version = 1;
    BOOST_CHECK_THROW(step.decode(older), wm::Error);
  };
  check(kBf16, 131'400, 0);
  check(kF16, 53'600, 0.35F);
  check(kF32, 32'768, 1);
}

BOOST_AUTO_TEST_CASE(long_chunks_take_more_ways_on_every_target) {
  const rig::Data input = as(kBf16, weights((1 << 19) + 256, 512));
  for (const char* effort : kEfforts) {
    rig::Step step = codec(effort);
    const rig::Encoded encoded = round_trip(step, input, kBf16, 512);
    BOOST_CHECK_EQUAL(method_of(encoded), effort == kEfforts[0] ? kRanks : kLeaning);
    rig::for_each_simd_target([&] { BOOST_REQUIRE(step.decode(encoded) == input); });
  }
}

BOOST_AUTO_TEST_CASE(damage_to_leaning_signs_is_never_a_fault) {
  constexpr std::size_t kCount = 32'768;
  rig::Step step = codec("max");
  const rig::Encoded sound = round_trip(step, as(kF16, weights(kCount, 256, 1)), kF16, 256);
  BOOST_REQUIRE_EQUAL(method_of(sound), kLeaning);
  const rig::Data& stream = sound.streams[0];
  std::size_t turn = 0;
  rig::for_each_simd_target([&] {
    // Closely through the model, the tables and the states, and then quickly through the words.
    for (std::size_t at = kCount + 11 * turn++; at < stream.size();
         at += at < kCount + 2500 ? 53 : 3989) {
      rig::Encoded changed = sound;
      changed.streams[0][at] ^= 1 << at % 8;
      is_refused(step, changed);
      changed.streams[0] = rig::Data(stream.data(), stream.data() + at);
      BOOST_REQUIRE(is_refused(step, changed));
    }
  });
}

BOOST_AUTO_TEST_CASE(every_tail_length_survives) {
  const rig::Data all = as(kBf16, weights(8192 + 256, 64));
  rig::Step step = codec("fast");
  for (const std::size_t least : {1, 8192}) {
    for (std::size_t count = least; count < least + 256; ++count) {
      round_trip(step, {all.data(), all.data() + 2 * count}, kBf16, 64);
    }
  }
}

BOOST_AUTO_TEST_CASE(infinities_nans_zeros_and_subnormals_survive_among_weights) {
  const Values values = weights(32768, 128);
  for (const wm::Type type : kTypes) {
    rig::Data input = as(type, values);
    const rig::Data noise = rig::random_bytes(input.size(), 3);
    for (std::size_t odd = 0; odd < 32; ++odd) {
      // The first and the last number are among them.
      const std::size_t at = odd * (values.size() - 1) / 31 * type.block_bytes;
      for (std::size_t byte = 0; byte < type.block_bytes; ++byte)
        input[at + byte] = odd % 8 < 4 ? 0 : noise[at + byte];
      input[at + type.block_bytes - 1] = std::array<std::uint8_t, 4>{0, 0x80, 0x7F, 0xFF}[odd % 4];
    }
    for (const char* effort : kEfforts) {
      rig::Step step = codec(effort);
      rig::for_each_simd_target([&] {
        const int method = method_of(round_trip(step, input, type, 128));
        BOOST_CHECK_MESSAGE(method >= kRanks, type.name << " is not modelled at " << effort);
      });
    }
  }
}

BOOST_AUTO_TEST_CASE(every_16_bit_pattern_survives_alone_and_widened) {
  rig::Data patterns(2 << 16);
  Values from_bf16;
  Values from_f16;
  for (std::uint32_t i = 0; i < 1 << 16; ++i) {
    const auto bits = static_cast<std::uint16_t>(i * 40503);
    std::memcpy(&patterns[2 * i], &bits, 2);
    from_bf16.push_back(minifloat::from_bf16(bits));
    from_f16.push_back(minifloat::from_f16(bits));
  }
  rig::Step step("float-model", {{"decline_repeats", false}});
  for (const wm::Type type : kTypes) round_trip(step, patterns, type, 256);
  round_trip(step, as(kF32, from_f16), kF32, 256);
  BOOST_CHECK_LT(round_trip(step, as(kF32, from_bf16), kF32, 256).size(), patterns.size() + 16);
}

BOOST_AUTO_TEST_CASE(widened_numbers_take_the_same_stream_as_narrow_ones) {
  Values bf16 = weights(10'000, 100);
  Values f16 = bf16;
  for (float& value : f16) value = minifloat::from_f16(minifloat::to_f16(value / 256));
  for (float& value : bf16)
    value = minifloat::from_bf16(minifloat::to_bf16(minifloat::from_f16(minifloat::to_f16(value))));
  rig::Step step = codec("fast");
  const auto stream = [&](wm::Type type, const Values& values) {
    return round_trip(step, as(type, values), type, 100).streams;
  };
  rig::for_each_simd_target([&] {
    BOOST_CHECK(stream(kF32, bf16) == stream(kBf16, bf16));
    BOOST_CHECK(stream(kF16, bf16) == stream(kBf16, bf16));
    BOOST_CHECK(stream(kF32, f16) == stream(kF16, f16));
  });
  bf16.back() = 1.0000001F;
  BOOST_CHECK(stream(kF32, bf16) != stream(kBf16, bf16));
}

// A normal number of known scale takes 10.46 bits as BF16. Not knowing these scales costs 0.25,
// and the means here are worth about a bit.
BOOST_AUTO_TEST_CASE(scales_and_means_are_found) {
  constexpr std::size_t kCount = 256 * 256;
  rig::Step fast = codec("fast");
  rig::Step max = codec("max");
  const rig::Data scaled = as(kBf16, weights(kCount, 256));
  BOOST_CHECK_LT(bits_each(round_trip(fast, scaled, kBf16, 256), kCount), 10.62);
  BOOST_CHECK_LT(bits_each(round_trip(max, scaled, kBf16, 256), kCount), 10.55);
  const rig::Data leaning = as(kBf16, weights(kCount, 256, 2));
  BOOST_CHECK_LT(bits_each(round_trip(fast, leaning, kBf16, 256), kCount), 10.0);
  BOOST_CHECK_LT(bits_each(round_trip(max, leaning, kBf16, 256), kCount), 9.7);
}

BOOST_AUTO_TEST_CASE(rows_that_are_loud_in_some_columns_only_are_found) {
  Values values = normal(256 * 256, 4);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] *= (i / 256 % 3 == 0) == (i % 256 % 5 < 2) ? 4 : 1;
  rig::Step max = codec("max");
  rig::for_each_simd_target([&] {
    BOOST_CHECK_LT(bits_each(round_trip(max, as(kBf16, values), kBf16, 256), values.size()), 10.6);
  });
}

BOOST_AUTO_TEST_CASE(a_bias_pays_little_for_tables) {
  for (const char* effort : kEfforts) {
    rig::Step step = codec(effort);
    BOOST_CHECK_LT(bits_each(round_trip(step, as(kBf16, normal(512, 5)), kBf16, 0), 512), 11.0);
  }
}

BOOST_AUTO_TEST_CASE(zeros_of_pruned_weights_take_about_a_bit) {
  Values values = normal(20'000, 6);
  const rig::Data pruned = rig::random_bytes(values.size(), 7);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = pruned[i] < 128 ? 0 : values[i];
  for (const char* effort : kEfforts) {
    rig::Step step = codec(effort);
    BOOST_CHECK_LT(bits_each(round_trip(step, as(kBf16, values), kBf16, 100), values.size()),
                   1.2 + 10.5 / 2);
  }
}

BOOST_AUTO_TEST_CASE(noise_is_stored_and_repeats_are_declined) {
  rig::Step step = codec("fast");
  rig::Step insistent("float-model", {{"decline_repeats", false}, {"effort", std::string("max")}});
  Values mask(128 * 128);
  for (std::size_t i = 0; i < mask.size(); ++i) mask[i] = i % 128 <= i / 128 ? 1 : 0;
  Values rows = normal(16'000, 8);
  std::copy_n(rows.begin(), 8000, rows.begin() + 8000);
  for (const wm::Type type : kTypes) {
    BOOST_CHECK_EQUAL(method_of(round_trip(step, rig::random_bytes(40'000, 9), type, 100)),
                      kStored);
    for (const Values& values : {mask, rows, Values(10'000, 0.3F)}) {
      BOOST_CHECK(!step.encode(as(type, values), type));
      round_trip(insistent, as(type, values), type, 128);
    }
  }
  BOOST_CHECK(!step.encode(rig::random_bytes(1001, 1), kBf16));
  BOOST_CHECK(!step.encode(rig::random_bytes(1000, 1), {"i16", 2, 1}));
}

BOOST_AUTO_TEST_CASE(damage_is_reported_or_gives_other_bytes_but_never_a_fault) {
  for (const char* effort : kEfforts) {
    rig::Step step = codec(effort);
    for (const std::size_t count : {700, 8200}) {
      const rig::Encoded sound =
          round_trip(step, as(kF16, weights(count, 64, effort == kEfforts[0] ? 0 : 1)), kF16, 64);
      const rig::Data& stream = sound.streams[0];
      // Changes to the stored low bytes are left to the chunk's checksum.
      for (std::size_t at = count / 256 * 256; at < stream.size(); at += 7) {
        rig::Encoded changed = sound;
        changed.streams[0][at] ^= 1 << at % 8;
        is_refused(step, changed);
        changed.streams[0] = rig::Data(stream.data(), stream.data() + at);
        BOOST_REQUIRE(is_refused(step, changed));
      }
      for (unsigned header = 0; header < 6 * 6 * 7; ++header) {
        rig::Encoded changed = sound;
        changed.step.header = {static_cast<std::uint8_t>(header / 42 << 4 | header / 7 % 6),
                               static_cast<std::uint8_t>(header % 7)};
        if (header / 42 == 5 || header % 7 >= kFineRanks) BOOST_REQUIRE(is_refused(step, changed));
        is_refused(step, changed);
      }
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
