// Grid streams written from plugins/transforms/delta/README.md, for every format that it allows.
#include <boost/test/unit_test.hpp>

#include <bit>
#include <random>

#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(delta_wire)

using Number = std::int64_t;

Number bit_length(Number number) { return std::bit_width(static_cast<std::uint64_t>(number)); }

void put(rig::Data& bytes, Number low_byte) {
  bytes.push_back(static_cast<std::uint8_t>(low_byte));
}

struct Shape {
  int width;
  int mantissa;
  int zeros;

  [[nodiscard]] int sign() const { return 8 * width - 1 - zeros; }
};

/// Where a move leads: the least magnitude there, and the bits that the remainder adds to it.
struct Landing {
  bool negative;
  Number start;
  Number length;
};

Landing land(const Shape& shape, Number floor, Number old, Number move) {
  const int m = shape.mantissa;
  const Number magnitude = old % (Number{1} << shape.sign());
  const Number exponent = std::max<Number>(magnitude >> m, 1);
  Number steps = (magnitude - ((std::min(exponent, floor) - 1) << m)) >>
                 std::clamp<Number>(floor - exponent, 0, 63);
  const Number point = (old != magnitude ? -1 - steps : steps) + move;

  steps = point < 0 ? -1 - point : point;
  const Number least = std::max<Number>(steps, 1);
  Number length = std::clamp<Number>(m + 1 - bit_length(least), 0, floor - 1);
  Number start = (least << length) + ((floor - 1 - length) << m);
  if (steps == 0) {
    length = std::min<Number>(bit_length(start) - 1, m + 2);
    start -= Number{1} << length;
  }
  return {point < 0, start, length};
}

struct Chunk {
  rig::Encoded encoded;
  rig::Data base;
  rig::Data values;
};

Chunk random_chunk(const Shape& shape, std::size_t count, std::mt19937& random) {
  const auto below = [&](Number end) { return static_cast<Number>(random() % end); };
  const Number exponents = Number{1} << (shape.sign() - shape.mantissa);
  Chunk chunk;
  rig::Data floors{0};
  rig::Data symbols{0};
  rig::Data remainders;
  std::vector<rig::Data> escapes(shape.width, rig::Data{0});
  for (std::size_t i = 0, position = 0; i < count; ++i) {
    if (i % 256 == 0) put(floors, 1 + below(std::min<Number>(exponents + shape.mantissa, 255)));
    const Number floor = floors.back();
    const Number exponent =
        std::clamp<Number>(floor + 2 - below(shape.mantissa + 6), 0, exponents - 1);
    const Number old =
        below(2) << shape.sign() | exponent << shape.mantissa | below(1 << shape.mantissa);
    const Number move = i % 8 == 0 ? below(255) - 127 : below(5) - 2;
    const auto [negative, start, length] = land(shape, floor, old, move);
    const Number remainder = below(Number{1} << length);
    const bool escapes_here = (start + remainder) >> shape.sign() != 0 || below(100) == 0;
    const Number value = escapes_here ? below(Number{1} << 32)
                                      : (Number{negative} << shape.sign() | (start + remainder))
                                            << shape.zeros;

    put(symbols, escapes_here ? 0 : move + 128);
    for (Number bit = escapes_here ? 0 : length; bit-- != 0; ++position) {
      if (position % 8 == 0) put(remainders, 0);
      if ((remainder >> bit & 1) != 0)
        remainders.back() |= static_cast<std::uint8_t>(128 >> position % 8);
    }
    for (int byte = 0; byte < shape.width; ++byte) {
      put(chunk.base, old << shape.zeros >> 8 * byte);
      put(chunk.values, value >> 8 * byte);
      if (escapes_here) put(escapes[byte], value >> 8 * byte);
    }
  }

  wm::Builder whole;
  whole.varint(escapes[0].size() - 1);
  for (const rig::Data& plane : escapes) whole.put(plane);
  rig::Data moves = floors;
  moves.insert(moves.end(), symbols.begin(), symbols.end());
  chunk.encoded = rig::Step("delta").encode(chunk.base, wm::kBytes, 0, chunk.base).value();
  chunk.encoded.step.header.clear();
  for (const int field : {2, shape.width, shape.mantissa, shape.zeros, 1})
    put(chunk.encoded.step.header, field);
  chunk.encoded.streams = {{}, moves, remainders, {whole.bytes().begin(), whole.bytes().end()}};
  return chunk;
}

BOOST_AUTO_TEST_CASE(every_allowed_format_decodes_as_described_on_every_target) {
  std::mt19937 random(4);
  rig::Step step("delta");
  for (const int width : {1, 2, 4}) {
    for (int exponent = 1; exponent <= 8; ++exponent) {
      for (int mantissa = 0; mantissa <= 23; ++mantissa) {
        const Shape shape{width, mantissa, 8 * width - 1 - exponent - mantissa};
        if (shape.zeros < 0 || (shape.zeros != 0 && width != 4)) continue;
        const Chunk chunk = random_chunk(shape, (width == 4 ? 512 : 2048) + random() % 256, random);
        BOOST_TEST_CONTEXT(width << " bytes, exponent " << exponent << ", mantissa " << mantissa) {
          rig::for_each_simd_target(
              [&] { BOOST_CHECK(step.decode(chunk.encoded, chunk.base) == chunk.values); });
        }
      }
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
