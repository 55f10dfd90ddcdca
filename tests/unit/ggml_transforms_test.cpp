#include <boost/test/unit_test.hpp>

#include "rig.hpp"
#include "support/ggml/scales.hpp"
#include "support/ggml/types.hpp"

BOOST_AUTO_TEST_SUITE(ggml_transforms)

using Names = std::vector<std::string>;
using Streams = std::vector<rig::Data>;
constexpr wm::Type kQ4k{"q4_k", 144, 256};

void require_streams(rig::Step& step, const rig::Data& input, wm::Type type,
                     const Streams& expected) {
  BOOST_TEST_INFO_SCOPE(type.name << ", " << input.size() << " bytes");
  const rig::Encoded encoded = step.encode(input, type).value();
  BOOST_REQUIRE(encoded.streams == expected);
  BOOST_REQUIRE(step.decode(encoded) == input);
}

Streams dealt_out(const rig::Data& input, const std::vector<std::size_t>& sizes) {
  Streams streams(sizes.size());
  for (std::size_t at = 0, field = 0; at < input.size(); field = (field + 1) % sizes.size()) {
    const std::size_t end = std::min(at + sizes[field], input.size());
    while (at < end) streams[field].push_back(input[at++]);
  }
  return streams;
}

auto fails_with(wm_status status, std::string_view words) {
  return [=](const wm::Error& error) {
    return error.status() == status && std::string_view(error.what()).find(words) != words.npos;
  };
}

BOOST_AUTO_TEST_CASE(every_block_type_is_split_as_declared_even_when_cut_short) {
  rig::for_each_simd_target([] {
    rig::Step step("block-fields");
    for (const ggml::Layout& layout : ggml::kLayouts) {
      if (layout.type().block_items == 1) continue;
      std::vector<std::size_t> sizes;
      for (const ggml::Field& field : layout.fields()) sizes.push_back(field.size);
      for (const std::size_t size : {0U, 1U, 3U, layout.type().block_bytes, 9001U}) {
        const rig::Data input = rig::random_bytes(size, size);
        require_streams(step, input, layout.type(size == 3), dealt_out(input, sizes));
      }
    }
  });
}

BOOST_AUTO_TEST_CASE(a_field_may_have_any_size) {
  rig::for_each_simd_target([] {
    for (std::size_t size = 1; size <= 70; ++size) {
      rig::Step step("block-fields", {{"layout", wm::cat("a:3, b:", size, " c:f16*2")}});
      const rig::Data input = rig::random_bytes(700, size);
      require_streams(step, input, wm::kBytes, dealt_out(input, {3, size, 4}));
    }
  });
}

BOOST_AUTO_TEST_CASE(fields_are_named_and_typed_for_the_next_step) {
  rig::Step step("block-fields");
  const rig::Data input = rig::random_bytes(288, 1);
  const rig::Encoded little = step.encode(input, kQ4k).value();
  BOOST_CHECK(little.names == (Names{"d", "dmin", "packed", "qs"}));
  BOOST_CHECK(little.types == (Names{"f16", "f16", "scale6_q4", "u4x32"}));
  BOOST_CHECK(little.step.header == (rig::Data{2, 2, 12, 0x80, 1}));
  BOOST_CHECK(step.encode(input, {"q4_k_be", 144, 256}).value().types ==
              (Names{"f16_be", "f16_be", "scale6_q4", "u4x32"}));

  rig::Step by_hand("block-fields",
                    {{"layout", std::string("d:f16 dmin:f16 packed:scale6_q4 qs:u4x32*4")}});
  BOOST_CHECK(by_hand.encode(input, {"new", 144, 256}).value() == little);
}

BOOST_AUTO_TEST_CASE(types_without_a_known_layout_are_declined) {
  const rig::Data input = rig::random_bytes(288, 1);
  for (const wm::Type type : {wm::kBytes, {"f32", 4, 1}, {"q4_k", 72, 128}}) {
    BOOST_CHECK(!rig::Step("block-fields").encode(input, type));
    BOOST_CHECK(!rig::Step("scale6").encode(input, type));
  }
}

BOOST_AUTO_TEST_CASE(a_mistake_in_a_layout_is_a_usage_error_that_names_it) {
  std::string crowded;
  for (int field = 0; field < 17; ++field) crowded += wm::cat("f", field, ":1 ");
  const std::vector<std::pair<std::string, std::string_view>> mistakes{
      {" ", "no fields"},
      {"d", "'d' of the layout is not"},
      {":2", "is not NAME"},
      {"d:", "is not NAME"},
      {"d:f17", "unknown type"},
      {"d:0", "needs a size"},
      {"d:2x", "needs a size"},
      {"d:f16*", "needs a size"},
      {"d:1048577", "needs a size"},
      {"d:99999999999999999999", "needs a size"},
      {"d:2 d:2", "repeats a name"},
      {crowded, "limit of 16"},
      {"d:2 qs:16", "a block of q4_k has 144"}};
  for (const auto& mistake : mistakes) {
    BOOST_TEST_INFO(mistake.first);
    BOOST_CHECK_EXCEPTION(rig::Step("block-fields", {{"layout", mistake.first}}).encode({}, kQ4k),
                          wm::Error, fails_with(WM_USAGE, mistake.second));
  }
}

BOOST_AUTO_TEST_CASE(nibbles_come_out_run_by_run_at_every_length) {
  rig::for_each_simd_target([] {
    rig::Step step("nibbles");
    for (const auto& coding :
         {ggml::kU4x1, ggml::kU4x8, ggml::kU4x16, ggml::kU4x32, ggml::kU4x64}) {
      for (std::size_t size = 0; size <= 200; ++size) {
        const rig::Data input = rig::random_bytes(size, size);
        rig::Data expected;
        for (std::size_t start = 0; start < size; start += coding.type.block_bytes) {
          const std::size_t end = std::min(start + coding.type.block_bytes, size);
          for (std::size_t at = start; at < end; ++at) expected.push_back(input[at] % 16);
          for (std::size_t at = start; at < end; ++at) expected.push_back(input[at] / 16);
        }
        require_streams(step, input, coding.type, {expected});
      }
    }
  });
}

BOOST_AUTO_TEST_CASE(byte_order_keeps_the_nibbles_of_a_byte_together) {
  rig::Step bytewise("nibbles", {{"order", std::string("byte")}});
  require_streams(bytewise, {0x21, 0x43}, ggml::kU4x32.type, {{1, 2, 3, 4}});
  rig::Step elementwise("nibbles");
  require_streams(elementwise, {0x21, 0x43}, ggml::kU4x32.type, {{1, 3, 2, 4}});
  require_streams(elementwise, {0x21, 0x43}, wm::kBytes, {{1, 2, 3, 4}});
}

// The export tests tie the one-block unpackers to the `gguf` package.
Streams scales_block_by_block(const rig::Data& input, wm::Type type) {
  Streams streams(wm::is(type, "scale6_q4") ? 2 : 1);
  const auto append = [](rig::Data& to, wm::Bytes more) {
    to.insert(to.end(), more.begin(), more.end());
  };
  wm::Cursor cursor(input);
  while (cursor.remaining() >= type.block_bytes) {
    rig::Data group;
    append(group, cursor.take(type.block_bytes));
    if (wm::is(type, "scale6_q4")) {
      const auto both = ggml::unpack_scale6_q4(group.data());
      append(streams[0], wm::Bytes(both).first(8));
      append(streams[1], wm::Bytes(both).last(8));
    } else if (wm::is(type, "scale6_q3")) {
      append(streams[0], ggml::unpack_scale6_q3(group.data()));
    } else {
      if (wm::is(type, "scale6_iq4_be")) std::swap(group[0], group[1]);
      append(streams[0], ggml::unpack_scale6_iq4(group.data()));
    }
  }
  append(streams[0], cursor.rest());
  return streams;
}

BOOST_AUTO_TEST_CASE(every_packing_of_scales_is_unpacked_and_restored_from_any_bytes) {
  rig::for_each_simd_target([] {
    rig::Step step("scale6");
    for (const wm::Type type : {ggml::kScale6Q4.type, ggml::kScale6Q3.type, ggml::kScale6Iq4.type,
                                ggml::kScale6Iq4.in_order(true)}) {
      for (const std::size_t size : {0, 1, 5, 6, 11, 12, 13, 768, 1535, 1536, 1548, 4001}) {
        const rig::Data input = rig::random_bytes(size, size);
        require_streams(step, input, type, scales_block_by_block(input, type));
      }
    }
  });
}

BOOST_AUTO_TEST_CASE(a_wrong_header_or_stream_is_damage) {
  const std::vector<std::pair<std::string, wm::Type>> steps{
      {"block-fields", kQ4k}, {"nibbles", ggml::kU4x32.type}, {"scale6", ggml::kScale6Q4.type}};
  const std::vector<std::function<void(rig::Encoded&)>> damages{
      [](rig::Encoded& e) { e.step.header.clear(); },
      [](rig::Encoded& e) { e.step.header.push_back(0); },
      [](rig::Encoded& e) { e.step.header[0] = 100; },
      [](rig::Encoded& e) { e.streams.back().pop_back(); },
      [](rig::Encoded& e) { e.streams.front().push_back(0); },
      [](rig::Encoded& e) { e.streams.pop_back(); },
      [](rig::Encoded& e) { e.streams.resize(17); }};
  for (const auto& [name, type] : steps) {
    rig::Step step(name);
    for (const auto& damage : damages) {
      rig::Encoded encoded = step.encode(rig::random_bytes(288, 1), type).value();
      damage(encoded);
      BOOST_CHECK_EXCEPTION(step.decode(encoded), wm::Error, fails_with(WM_DAMAGED, ""));
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
