#include <boost/test/unit_test.hpp>

#include <cmath>
#include <random>
#include <set>

#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(delta)

struct Float {
  wm::Type type;
  int mantissa;
  int bias;

  /// The bits of `value`, rounded towards zero.
  [[nodiscard]] std::uint32_t bits(double value) const {
    const int exponent = std::max(value == 0 ? 0 : std::ilogb(value) + bias, 1);
    const double significand = std::ldexp(std::abs(value), mantissa + bias - exponent);
    return (value < 0 ? 1U << (8 * type.block_bytes - 1) : 0) |
           (((exponent - 1) << mantissa) + static_cast<std::uint32_t>(significand));
  }
};

constexpr Float kF32{{"f32", 4, 1}, 23, 127};
constexpr Float kBf16{{"bf16", 2, 1}, 7, 127};
constexpr std::array<Float, 5> kFloats{
    {kF32, kBf16, {{"f16", 2, 1}, 10, 15}, {{"f8_e4m3", 1, 1}, 3, 7}, {{"f8_e5m2", 1, 1}, 2, 15}}};

struct Pair {
  wm::Type type;
  rig::Data model;
  rig::Data base;

  void add(std::uint32_t value, std::uint32_t old) {
    for (std::size_t byte = 0; byte < type.block_bytes; ++byte) {
      model.push_back(static_cast<std::uint8_t>(value >> 8 * byte));
      base.push_back(static_cast<std::uint8_t>(old >> 8 * byte));
    }
  }
};

/// Weights of deviation 1, of which a `share` moved by a deviation of `step`.
Pair fine_tune(const Float& format, std::size_t count, double step, double share = 1) {
  std::mt19937_64 random(count);
  std::normal_distribution<double> normal;
  std::bernoulli_distribution moves(share);
  Pair pair{format.type, {}, {}};
  for (std::size_t i = 0; i < count; ++i) {
    const double old = normal(random);
    pair.add(format.bits(moves(random) ? old + step * normal(random) : old), format.bits(old));
  }
  return pair;
}

rig::Encoded round_trip(const Pair& pair, std::int64_t min_gain = 3) {
  rig::Step step("delta", {{"min_gain", min_gain}});
  rig::Encoded encoded = step.encode(pair.model, pair.type, 0, pair.base).value();
  BOOST_REQUIRE(step.decode(encoded, pair.base) == pair.model);
  return encoded;
}

/// A round trip on each target, which must all write the same bytes.
rig::Encoded on_every_target(const Pair& pair, std::int64_t min_gain = 3) {
  rig::Encoded first = round_trip(pair, min_gain);
  rig::for_each_simd_target([&] { BOOST_REQUIRE(round_trip(pair, min_gain) == first); });
  return first;
}

int method(const rig::Encoded& encoded) { return encoded.step.header.at(0); }
int packing(const rig::Encoded& encoded) { return encoded.step.header.at(4); }
constexpr int kXor = 0;
constexpr int kSubtract = 1;
constexpr int kGrid = 2;

BOOST_AUTO_TEST_CASE(every_target_writes_the_same_bytes_at_every_tail_length) {
  for (const Float& format : kFloats) {
    for (std::size_t tail = 0; tail <= 33; ++tail) {
      on_every_target(fine_tune(format, tail, 0.05));
      on_every_target(fine_tune(format, 500 + tail, 0.05));
    }
  }
}

BOOST_AUTO_TEST_CASE(each_packing_is_used_and_restores_each_float_type) {
  for (const Float& format : kFloats) {
    std::set<int> packings;
    for (const double step : {1e-7, 1e-3, 0.02, 0.3}) {
      for (const std::int64_t min_gain : {0, 100}) {
        const rig::Encoded encoded = on_every_target(fine_tune(format, 4500, step), min_gain);
        if (method(encoded) == kGrid) packings.insert(packing(encoded));
      }
    }
    BOOST_TEST_INFO(format.type.name);
    BOOST_CHECK(packings.contains(0) && packings.contains(2));
  }
}

// Most values move a little, so that the grid is chosen, around each exponent in turn: zeros,
// subnormals, infinities and NaNs among them. The rest are random.
BOOST_AUTO_TEST_CASE(every_region_of_bit_patterns_survives_the_grid) {
  std::mt19937 random(1);
  for (const Float& format : kFloats) {
    const int sign_bit = 8 * static_cast<int>(format.type.block_bytes) - 1;
    const std::uint32_t exponents = 1U << (sign_bit - format.mantissa);
    Pair pair{format.type, {}, {}};
    for (std::uint32_t exponent = 0; exponent < exponents; exponent += exponent < 30 ? 1 : 9) {
      const std::uint32_t spread = 2U << random() % format.mantissa;
      for (int i = 0; i < 256; ++i) {
        const auto old = static_cast<std::uint32_t>((exponent << format.mantissa) +
                                                    random() % (1U << format.mantissa) +
                                                    (random() % 2 << sign_bit));
        const auto moved = static_cast<std::uint32_t>(old + random() % spread - spread / 2);
        pair.add(i % 50 == 7 ? static_cast<std::uint32_t>(random()) : i == 9 ? 0 : moved, old);
      }
    }
    BOOST_CHECK_EQUAL(method(on_every_target(pair, 0)), kGrid);
    on_every_target(pair, 100);
  }
}

BOOST_AUTO_TEST_CASE(random_bytes_survive_under_any_type_and_barely_grow) {
  const std::array<wm::Type, 6> types{
      {kF32.type, kBf16.type, {"f64", 8, 1}, {"q4_k", 144, 256}, {"f32", 1, 1}, wm::kBytes}};
  for (const wm::Type& type : types) {
    for (const std::size_t size : {1, 2, 3, 6, 4096, 4099}) {
      const rig::Data input = rig::random_bytes(size, 1);
      BOOST_CHECK_LT(round_trip({type, input, rig::random_bytes(size, 2)}).size(),
                     size * 21 / 20 + 32);
      round_trip({type, input, rig::Data(size)});
      round_trip({type, rig::Data(size), input});
    }
  }
}

// The information in a value that moved by a normal step, on floats of a given spacing, is
// log2(step x sqrt(2 pi e) / spacing); for weights of deviation 1 the mean log2 of the spacing is
// -1.41 - mantissa.
BOOST_AUTO_TEST_CASE(a_fine_tune_costs_little_more_than_its_information) {
  constexpr std::size_t kCount = 40'000;
  for (const Float& format : {kF32, kBf16}) {
    const double ideal = std::log2(0.03 * 4.133) + 1.41 + format.mantissa;
    const double bits = 8.0 * double(round_trip(fine_tune(format, kCount, 0.03)).size()) / kCount;
    BOOST_CHECK_LT(bits, ideal + 0.2);
  }
}

BOOST_AUTO_TEST_CASE(rows_that_moved_less_cost_less) {
  const Pair far = fine_tune(kF32, 8192, 0.03);
  const Pair near = fine_tune(kF32, 8192, 1e-5);
  Pair both = far;
  both.model.insert(both.model.end(), near.model.begin(), near.model.end());
  both.base.insert(both.base.end(), near.base.begin(), near.base.end());
  BOOST_CHECK_LT(round_trip(both).size(),
                 (round_trip(far).size() + round_trip(near).size()) * 103 / 100);
}

BOOST_AUTO_TEST_CASE(widened_floats_cost_what_narrow_ones_do) {
  const Pair narrow = fine_tune(kBf16, 20'000, 0.03);
  Pair wide{kF32.type, {}, {}};
  wm::Cursor model(narrow.model);
  wm::Cursor base(narrow.base);
  while (model.remaining() != 0)
    wide.add(std::uint32_t{model.u16()} << 16, std::uint32_t{base.u16()} << 16);
  BOOST_CHECK_LT(on_every_target(wide).size(), round_trip(narrow).size() + 8);
}

BOOST_AUTO_TEST_CASE(unchanged_values_cost_almost_nothing) {
  const Pair same = fine_tune(kBf16, 50'001, 0);
  BOOST_CHECK_LT(round_trip(same).size(), 16U);
  const Pair sparse = fine_tune(kBf16, 50'001, 0.1, 0.01);
  BOOST_CHECK_LT(on_every_target(sparse).size(), sparse.model.size() * 3 / 200);

  Pair half = fine_tune(kF32, 20'000, 0.03);
  const std::size_t whole = round_trip(half).size();
  std::copy_n(half.base.begin(), half.base.size() / 2, half.model.begin());
  BOOST_CHECK_LT(round_trip(half).size(), whole * 51 / 100);
}

BOOST_AUTO_TEST_CASE(unchanged_rows_of_any_length_are_stepped_over) {
  std::mt19937 random(3);
  for (const Float& format : kFloats) {
    for (const std::size_t row : {64, 100, 576}) {
      Pair pair = fine_tune(format, 9001, 0.3);
      const std::size_t size = row * format.type.block_bytes;
      for (std::size_t at = 0; at + size <= pair.base.size(); at += size) {
        if (random() % 2 == 0) std::copy_n(&pair.base[at], size, &pair.model[at]);
      }
      for (const std::int64_t min_gain : {0, 100}) on_every_target(pair, min_gain);
    }
  }
}

BOOST_AUTO_TEST_CASE(integers_are_subtracted_and_flipped_bits_are_xored) {
  Pair nudged{{"i8", 1, 1}, {}, {}};
  Pair flipped{kBf16.type, {}, {}};
  for (const std::uint8_t old : rig::random_bytes(4000, 1)) {
    nudged.add(old + 3, old);
    flipped.add(old * 257U ^ 0x8001, old * 257U);
  }
  BOOST_CHECK_EQUAL(method(round_trip(nudged)), kSubtract);
  BOOST_CHECK_EQUAL(method(round_trip(flipped)), kXor);
  BOOST_CHECK_LT(round_trip(nudged).size() + round_trip(flipped).size(), 16U);
}

BOOST_AUTO_TEST_CASE(a_base_of_another_length_is_declined_and_refused) {
  const Pair pair = fine_tune(kBf16, 100, 0.03);
  const wm::Bytes shorter = wm::Bytes(pair.base).first(198);
  rig::Step step("delta");
  BOOST_CHECK(!step.encode(pair.model, pair.type, 0, shorter));
  BOOST_CHECK_THROW(step.decode(round_trip(pair), shorter), wm::Error);
}

// Worked from the README: at floor 126, BF16 grid points lie 2^-8 apart.
BOOST_AUTO_TEST_CASE(a_stream_written_from_the_format_description_decodes) {
  Pair pair{kBf16.type, {}, {}};
  pair.add(kBf16.bits(1 + 3. / 128), kBf16.bits(1));         // +3, above the floor
  pair.add(kBf16.bits(0.25 - 1. / 1024), kBf16.bits(0.25));  // -1, remainder 11
  pair.add(kBf16.bits(-1.5 / 256), kBf16.bits(1. / 256));    // -3, remainder 1000000
  pair.add(0x1234, 0x1234);                                  // not selected
  pair.add(kBf16.bits(1. / 1024), kBf16.bits(2. / 256));     // -2, remainder 100000000
  pair.add(0x7FC1, 0);                                       // an escape
  rig::Encoded encoded = round_trip(pair);
  encoded.step.header = {kGrid, 2, 7, 0, 0};
  encoded.streams = {{0, 2, 0, 0b110111, 0, 0, 0, 0, 0, 0, 0},
                     {0, 126, 0, 0x7B, 0x65, 0x00},
                     {0b11100000, 0b01000000, 0b00000000},
                     {1, 0, 0xC1, 0, 0x7F}};
  BOOST_CHECK(rig::Step("delta").decode(encoded, pair.base) == pair.model);
}

BOOST_AUTO_TEST_CASE(damage_never_crashes_and_a_wrong_length_is_always_noticed) {
  std::mt19937 random(2);
  rig::Step step("delta");
  for (const Float& format : kFloats) {
    for (const double share : {1.0, 0.05}) {
      const Pair pair = fine_tune(format, 1500, 0.05, share);
      const rig::Encoded good = round_trip(pair);
      for (std::size_t stream = 0; stream < 4; ++stream) {
        rig::Encoded bad = good;
        bad.streams[stream].push_back(0);
        BOOST_CHECK_THROW(step.decode(bad, pair.base), wm::Error);
        if (good.streams[stream].empty()) continue;
        bad.streams[stream].resize(good.streams[stream].size() - 1);
        BOOST_CHECK_THROW(step.decode(bad, pair.base), wm::Error);
      }
      for (int attempt = 0; attempt < 300; ++attempt) {
        rig::Encoded bad = good;
        auto& bytes = attempt % 5 == 4 ? bad.step.header : bad.streams[attempt % 5];
        if (bytes.empty()) continue;
        bytes[random() % std::min<std::size_t>(bytes.size(), attempt % 2 == 0 ? 12 : 9999)] ^=
            static_cast<std::uint8_t>(1 << random() % 8);
        try {
          step.decode(bad, pair.base);
        } catch (const wm::Error& error) {
          BOOST_CHECK_EQUAL(error.status(), WM_DAMAGED);
        }
      }
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
