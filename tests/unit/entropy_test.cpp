#include <boost/test/unit_test.hpp>

#include <cmath>

#include "rig.hpp"
#include "support/entropy/entropy.hpp"
#include "support/sampler/sampler.hpp"

BOOST_AUTO_TEST_SUITE(entropy_coder)

/// Counts the zeros that end a random word: a geometric distribution of two bits a symbol.
rig::Data geometric(std::size_t size, std::uint64_t seed) {
  const rig::Data noise = rig::random_bytes(2 * size, seed);
  rig::Data symbols(size);
  for (std::size_t i = 0; i < size; ++i) {
    symbols[i] =
        static_cast<std::uint8_t>(__builtin_ctz(noise[2 * i] | noise[2 * i + 1] << 8 | 1 << 16));
  }
  return symbols;
}

rig::Data block_of(const rig::Data& symbols, const rig::Data& contexts, entropy::Options options) {
  rig::Data block(entropy::bound(symbols.size()));
  const std::size_t size = entropy::BlockEncoder().encode(symbols, contexts, block, options);
  return {block.data(), block.data() + size};
}

rig::Data read_in_pieces(const rig::Data& block, wm::Bytes contexts, std::size_t count,
                         std::size_t piece) {
  rig::Data symbols(count);
  entropy::BlockDecoder decoder;
  wm::Cursor in(block);
  decoder.open(in, count);
  for (std::size_t at = 0; at < count; at += piece) {
    const std::size_t size = std::min(piece, count - at);
    decoder.read(contexts.empty() ? contexts : contexts.subspan(at, size), {&symbols[at], size});
  }
  decoder.finish();
  in.expect_end();
  return symbols;
}

BOOST_AUTO_TEST_CASE(every_target_writes_the_same_block_at_every_tail_length) {
  for (std::size_t size = 0; size <= 640; size += size < 20 || size >= 576 ? 1 : 139) {
    rig::Data symbols = geometric(size, size);
    const rig::Data contexts = size % 2 == 0 ? rig::Data() : geometric(size, 1);
    for (std::size_t i = 0; i < contexts.size(); ++i)
      if (contexts[i] == 0) symbols[i] += 100;
    for (const std::size_t ways : {1, 4, 16, 64, 128}) {
      const entropy::Options options{.precision = static_cast<unsigned>(10 + size % 3),
                                     .sample = size % 5 * 50,
                                     .symbols_per_way = size / ways,
                                     .symbols_for_max_ways = ways == 128 ? 0 : SIZE_MAX};
      const rig::Data block = block_of(symbols, contexts, options);
      rig::for_each_simd_target([&] {
        BOOST_REQUIRE(block_of(symbols, contexts, options) == block);
        BOOST_REQUIRE(read_in_pieces(block, contexts, size, 1 + size * 7 % 300) == symbols);
      });
    }
  }
}

BOOST_AUTO_TEST_CASE(a_block_comes_within_a_hundredth_of_the_entropy) {
  const rig::Data symbols = geometric(200'000, 1);
  const rig::Data block = block_of(symbols, {}, {});
  BOOST_CHECK_LT(block.size(), 50'500U);
  BOOST_CHECK(read_in_pieces(block, {}, symbols.size(), symbols.size()) == symbols);
}

BOOST_AUTO_TEST_CASE(rare_symbols_and_those_outside_a_sample_survive) {
  rig::Data symbols = geometric(60'000, 2);
  for (std::size_t i = 0; i < 512; ++i)
    symbols[300 + 113 * i] = static_cast<std::uint8_t>(i % 2 == 0 ? i / 2 : 100 + i % 64);
  for (const std::size_t sample : {0, 500}) {
    const rig::Data block = block_of(symbols, {}, {.sample = sample});
    BOOST_CHECK_LT(block.size(), 17'000U);
    rig::for_each_simd_target([&] {
      BOOST_CHECK(block_of(symbols, {}, {.sample = sample}) == block);
      BOOST_CHECK(read_in_pieces(block, {}, symbols.size(), 4096) == symbols);
    });
  }
}

BOOST_AUTO_TEST_CASE(one_symbol_takes_two_bytes_and_noise_one_more_than_itself) {
  BOOST_CHECK((block_of(rig::Data(5000, 7), {}, {}) == rig::Data{1, 7}));
  BOOST_CHECK_EQUAL(block_of(rig::random_bytes(5000, 1), {}, {}).size(), 5001U);
}

BOOST_AUTO_TEST_CASE(contexts_that_tell_nothing_cost_nothing) {
  const rig::Data symbols = geometric(4000, 3);
  rig::Data contexts = rig::random_bytes(4000, 4);
  for (std::uint8_t& context : contexts) context %= 16;
  BOOST_CHECK(block_of(symbols, contexts, {}) == block_of(symbols, {}, {}));
}

BOOST_AUTO_TEST_CASE(a_context_byte_may_stand_for_a_run_of_symbols) {
  const rig::Data contexts = geometric(500, 5);
  rig::Data symbols = geometric(16'000, 6);
  for (std::size_t i = 0; i < symbols.size(); ++i)
    symbols[i] += static_cast<std::uint8_t>(contexts[i / 32] * 20);
  rig::Step step("entropy");
  const rig::Encoded encoded = step.encode(symbols, wm::kBytes, 0, contexts).value();
  BOOST_CHECK_LT(encoded.size(), 4'400U);
  BOOST_CHECK_GT(step.encode(symbols).value().size(), 7'500U);
  BOOST_CHECK(step.decode(encoded, contexts) == symbols);

  const wm::Bytes misfit = wm::Bytes(contexts).first(499);
  BOOST_CHECK(step.decode(step.encode(symbols, wm::kBytes, 0, misfit).value(), misfit) == symbols);
}

BOOST_AUTO_TEST_CASE(every_cut_and_nearly_every_changed_byte_is_reported_as_damage) {
  const rig::Data contexts = geometric(1500, 7);
  rig::Data symbols = geometric(1500, 8);
  for (std::size_t i = 0; i < symbols.size(); ++i)
    if (contexts[i] == 0) symbols[i] += 100;
  const rig::Data block = block_of(symbols, contexts, {.symbols_per_way = 64});
  const auto is_refused = [&](const rig::Data& bytes) {
    try {
      read_in_pieces(bytes, contexts, symbols.size(), 700);
      return false;
    } catch (const wm::Error& error) {
      BOOST_REQUIRE_EQUAL(error.status(), WM_DAMAGED);
      return true;
    }
  };
  std::size_t refused = 0;
  for (std::size_t at = 0; at < block.size(); ++at) {
    BOOST_REQUIRE(is_refused({block.data(), block.data() + at}));
    rig::Data changed = block;
    changed[at] ^= 1 << at % 8;
    refused += is_refused(changed) ? 1 : 0;
  }
  BOOST_CHECK_GT(refused, block.size() * 9 / 10);
}

BOOST_AUTO_TEST_CASE(fixed_point_logarithms_are_accurate) {
  for (std::uint64_t value = 1; value >> 62 == 0; value += 1 + value / 3) {
    const double found = static_cast<double>(entropy::log2_fixed(value)) / entropy::kBit;
    BOOST_REQUIRE_SMALL(found - std::log2(value), 0x1p-14);
  }
}

BOOST_AUTO_TEST_CASE(the_sampler_finds_copies_at_any_distance_but_not_sparse_data) {
  const rig::Data noise = rig::random_bytes(100'000, 9);
  BOOST_CHECK(sampler::is_noise(noise));
  BOOST_CHECK(!sampler::is_noise(geometric(10'000, 1)));
  BOOST_CHECK(!sampler::favours_matching(geometric(50'000, 1), 1));
  BOOST_CHECK(sampler::favours_matching(rig::Data(100'000), 4));
  for (const std::size_t distance : {2, 1154, 70'002}) {
    rig::Data copies = noise;
    for (std::size_t i = 75'000; i < copies.size(); ++i) copies[i] = copies[i - distance];
    BOOST_CHECK(sampler::favours_matching(copies, 2));
    BOOST_CHECK(!sampler::is_noise(copies));
  }
  rig::Data sparse = noise;
  for (std::uint8_t& byte : sparse) byte = byte % 16 == 1 ? byte : 0;
  BOOST_CHECK(!sampler::favours_matching(sparse, 1));
}

BOOST_AUTO_TEST_SUITE_END()
