#include <boost/test/unit_test.hpp>

#include "rig.hpp"
#include "support/ggml/types.hpp"

BOOST_AUTO_TEST_SUITE(quant_model)

constexpr std::array kIds{2, 3, 6, 7, 8, 10, 11, 12, 13, 14, 20, 23, 39};
constexpr std::array kEfforts{"fast", "max"};
constexpr wm::Type kQ8{"q8_0", 34, 32};

rig::Step step_with(const char* effort) {
  return rig::Step("quant-model", {{"effort", std::string(effort)}});
}

/// Sets the highest byte of every scale and min to `high(block)`.
void set_scales(const ggml::Layout& layout, rig::Data& data, auto high) {
  const std::size_t stride = layout.type().block_bytes;
  for (const ggml::Field& field : layout.fields()) {
    const std::string_view name = field.name;
    if (name != "d" && name != "dmin" && name != "m") continue;
    for (std::size_t block = 0; block < data.size() / stride; ++block) {
      data[block * stride + field.offset + field.size - 1] = static_cast<std::uint8_t>(high(block));
    }
  }
}

/// Blocks whose codes have a bias in their high bits, so that they shrink and every code occurs.
rig::Data skewed_blocks(const ggml::Layout& layout, std::size_t count) {
  rig::Data data = rig::random_bytes(count * layout.type().block_bytes, count);
  const rig::Data mask = rig::random_bytes(2 * data.size(), count + 1);
  // The lowest four bits of Q8_0's codes have to stay even.
  const std::uint8_t even = wm::is(layout.type(), kQ8.name) ? 0x0F : 0x33;
  for (std::size_t at = 0; at < data.size(); ++at)
    data[at] = data[at] & ((mask[2 * at] & mask[2 * at + 1]) | even);
  set_scales(layout, data, [](std::size_t block) { return 0x20 + block % 3; });
  return data;
}

/// Rows that differ from one another in the lowest bit of each nibble.
rig::Data similar_rows(const ggml::Layout& layout, std::size_t row_bytes, std::size_t rows) {
  const rig::Data pattern = rig::random_bytes(row_bytes, 1);
  rig::Data data = rig::random_bytes(rows * row_bytes, 2);
  for (std::size_t at = 0; at < data.size(); ++at) {
    data[at] = (data[at] & 0x11) ^ pattern[at % row_bytes];
  }
  set_scales(layout, data, [](std::size_t) { return 0x20; });
  return data;
}

/// Q8_0 blocks of random bytes that have only the bits of `mask`.
rig::Data uniform_q8(std::size_t count, std::uint8_t mask) {
  rig::Data data = rig::random_bytes(count * kQ8.block_bytes, 3);
  for (std::uint8_t& byte : data) byte &= mask;
  return data;
}

std::size_t row_bytes_of(const wm::Type& type) { return 256 / type.block_items * type.block_bytes; }

BOOST_AUTO_TEST_CASE(every_target_agrees_at_every_tail_of_a_batch_and_a_tile) {
  rig::Step step = step_with("fast");
  for (const int id : kIds) {
    const ggml::Layout& layout = *ggml::layout_of(id);
    const std::size_t three_tiles = 3 * 8192 / layout.type().block_items;
    for (std::size_t count = three_tiles - 1; count <= three_tiles + 7; ++count) {
      BOOST_TEST_CONTEXT(layout.label() << " x " << count) {
        rig::round_trip_on_every_target(step, skewed_blocks(layout, count), layout.type(), 0);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(max_effort_learns_what_the_rows_have_in_common) {
  rig::Step fast = step_with("fast");
  rig::Step max = step_with("max");
  for (const int id : kIds) {
    const ggml::Layout& layout = *ggml::layout_of(id);
    const wm::Type type = layout.type();
    // Rows of small blocks get one more, so that they do not fall in step with batches.
    const std::size_t row_bytes =
        row_bytes_of(type) + (type.block_items == 32 ? type.block_bytes : 0);
    const rig::Data input = similar_rows(layout, row_bytes, 131);
    const auto plain = fast.encode(input, type, row_bytes);
    BOOST_TEST_CONTEXT(layout.label()) {
      BOOST_CHECK_LT(rig::round_trip_on_every_target(max, input, type, row_bytes),
                     (plain ? plain->size() : input.size()) * 9 / 10);
    }
  }
}

BOOST_AUTO_TEST_CASE(nan_infinite_subnormal_and_zero_scales_survive) {
  constexpr std::array kHighBytes{0x00, 0x80, 0x01, 0x7B, 0x7C, 0xFC, 0x7E, 0xFF, 0x20};
  for (const char* effort : kEfforts) {
    rig::Step step = step_with(effort);
    for (const int id : kIds) {
      const ggml::Layout& layout = *ggml::layout_of(id);
      rig::Data input = skewed_blocks(layout, 70 * 256 / layout.type().block_items);
      set_scales(layout, input, [&](std::size_t block) { return kHighBytes[block % 9]; });
      rig::round_trip_on_every_target(step, input, layout.type(), row_bytes_of(layout.type()));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_code_that_the_sample_missed_survives) {
  // Tables come from every third run of 32 blocks here, and block 40 is in none of those.
  rig::Data input = uniform_q8(1 << 14, 0x1F);
  std::fill_n(&input[40 * 34 + 2], 32, 0x90);
  rig::Step step = step_with("fast");
  rig::round_trip_on_every_target(step, input, kQ8, 0);
}

BOOST_AUTO_TEST_CASE(the_extreme_code_of_a_block_costs_only_its_place_and_sign) {
  constexpr std::size_t kBlocks = 4096;
  rig::Data input = rig::random_bytes(kBlocks * 34, 4);
  for (std::size_t at = 0; at < input.size(); at += 34) {
    const std::uint8_t choice = input[at];
    for (std::size_t code = 2; code < 34; ++code) input[at + code] &= 0x3F;
    input[at + 2 + choice % 32] = choice < 128 ? 0x7F : 0x81;
    input[at] = 0;
    input[at + 1] = 0x20;
  }
  constexpr std::size_t kIdeal = kBlocks * (31 * 6 + 5 + 1) / 8;
  BOOST_CHECK_LT(step_with("max").encode(input, kQ8).value().size(), kIdeal + kIdeal / 150);
}

BOOST_AUTO_TEST_CASE(noise_under_any_label_passes_as_it_is) {
  rig::Step step = step_with("fast");
  for (const int id : kIds) {
    const wm::Type type = ggml::layout_of(id)->type();
    const rig::Data input = rig::random_bytes(std::size_t{1024} * type.block_bytes, id);
    BOOST_CHECK_EQUAL(rig::round_trip_on_every_target(step, input, type, 0), input.size());
  }
}

BOOST_AUTO_TEST_CASE(repeats_ragged_input_and_other_types_are_declined) {
  rig::Step step = step_with("fast");
  for (const int id : kIds) {
    const ggml::Layout& layout = *ggml::layout_of(id);
    const wm::Type type = layout.type();
    const rig::Data blocks = skewed_blocks(layout, 600);
    rig::Data twice = blocks;
    twice.insert(twice.end(), blocks.begin(), blocks.end());
    BOOST_CHECK(step.encode(blocks, type));
    BOOST_CHECK(!step.encode(twice, type));
    BOOST_CHECK(!step.encode(rig::Data(blocks.size()), type));
    BOOST_CHECK(!step.encode({}, type));
    BOOST_CHECK(!step.encode(std::span(blocks).first(blocks.size() - 1), type));
    BOOST_CHECK(!step.encode(blocks, {type.name, type.block_bytes, 8}));
    BOOST_CHECK(!step.encode(blocks, {"other", type.block_bytes, type.block_items}));
  }
}

BOOST_AUTO_TEST_CASE(pruned_weights_are_left_to_a_coder_of_whole_codes) {
  rig::Data input = uniform_q8(1024, 0x3F);
  rig::Step step = step_with("fast");
  BOOST_CHECK(step.encode(input, kQ8));
  for (std::size_t at = 0; at < input.size(); at += 2) input[at] = 0;
  BOOST_CHECK(!step.encode(input, kQ8));
}

BOOST_AUTO_TEST_CASE(a_damaged_stream_is_an_error_or_other_bytes_and_never_a_crash) {
  for (const int id : {8, 12, 14}) {
    const ggml::Layout& layout = *ggml::layout_of(id);
    const std::size_t row_bytes = row_bytes_of(layout.type());
    for (const bool columns : {false, true}) {
      rig::Step step = step_with("max");
      const rig::Data input = columns ? similar_rows(layout, row_bytes, 64)
                                      : skewed_blocks(layout, 64 * 256 / layout.type().block_items);
      const rig::Encoded intact = step.encode(input, layout.type(), row_bytes).value();
      const std::size_t size = intact.streams[0].size();
      for (std::size_t at = 0; at < size; at += 1 + at / 32) {
        rig::Encoded encoded = intact;
        encoded.streams[0][at] ^= static_cast<std::uint8_t>(1 << at % 8);
        try {
          BOOST_CHECK_EQUAL(step.decode(encoded).size(), input.size());
        } catch (const wm::Error& error) {
          BOOST_CHECK_EQUAL(error.status(), WM_DAMAGED);
        }
        encoded.streams = {rig::Data(intact.streams[0].begin(), intact.streams[0].end() - 1 - at)};
        BOOST_CHECK_THROW(step.decode(encoded), wm::Error);
      }
      rig::Encoded longer = intact;
      longer.input_size += layout.type().block_bytes;
      BOOST_CHECK_THROW(step.decode(longer), wm::Error);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
