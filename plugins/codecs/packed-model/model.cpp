#include "codecs/packed-model/model.hpp"

#include "codecs/packed-model/codec.hpp"

namespace packed {
namespace {

/// Signed bytes are stored with this added, so that the common ones are neighbours.
constexpr std::uint8_t kBias = 128;

/// For `rows` rows of `length`, the index of each one's row.
std::vector<std::uint8_t> row_numbers(std::size_t rows, std::size_t length) {
  std::vector<std::uint8_t> numbers;
  for (std::size_t row = 0; row < rows; ++row)
    numbers.insert(numbers.end(), length, static_cast<std::uint8_t>(row));
  return numbers;
}

void write_rows(std::span<const std::int8_t> numbers, std::size_t length,
                entropy::BlockEncoder& blocks, wm::Builder& out) {
  std::vector<std::uint8_t> bytes(numbers.begin(), numbers.end());
  for (std::uint8_t& byte : bytes) byte ^= kBias;
  put_block(bytes, row_numbers(numbers.size() / length, length), blocks, out);
}

std::vector<std::int8_t> read_rows(wm::Cursor& in, std::size_t rows, std::size_t length,
                                   entropy::BlockDecoder& blocks) {
  std::vector<std::uint8_t> bytes(rows * length);
  blocks.decode(in, row_numbers(rows, length), bytes);
  for (std::uint8_t& byte : bytes) byte ^= kBias;
  return {bytes.begin(), bytes.end()};
}

unsigned read_number(wm::Cursor& in, std::size_t least, std::size_t most, std::string_view what) {
  const std::uint64_t number = in.varint(most, what);
  if (number < least) wm::damaged(what, " is ", number, ", and must be at least ", least);
  return static_cast<unsigned>(number);
}

Shape read_shape(wm::Cursor& in, std::size_t count) {
  // With this many of each, the model's rows take no more memory than the codes.
  const std::size_t lanes = read_number(in, kMaxRank, count / kMaxRank, "the number of lanes");
  const Shape shape{count / lanes, lanes, read_number(in, 1, count, "the length of a run")};
  if (shape.count() != count || shape.steps % shape.run != 0) {
    wm::damaged(count, " codes are not ", lanes, " lanes in runs of ", shape.run);
  }
  return shape;
}

}  // namespace

void write_model(const Model& model, entropy::BlockEncoder& blocks, wm::Builder& out) {
  const Groups& groups = model.groups;
  out.varint(model.alphabet.bits).varint(static_cast<unsigned>(model.alphabet.order));
  out.varint(model.shape.lanes).varint(model.shape.run).varint(groups.steps).varint(groups.phase);
  out.varint(groups.low).varint(groups.high).varint(groups.mean_trust).varint(groups.spread_trust);
  out.varint(model.zero + 255).varint(model.usual).varint(model.centre_unit);
  write_rows(model.spreads, model.shape.steps, blocks, out);
  out.varint(model.factors.gains.size());
  for (const std::uint16_t gain : model.factors.gains) out.varint(gain);
  write_rows(model.factors.by_step, model.shape.steps, blocks, out);
  write_rows(model.factors.by_lane, model.shape.lanes, blocks, out);
}

Model read_model(wm::Cursor& in, std::size_t size, entropy::BlockDecoder& blocks) {
  Model model;
  auto& [bits, order] = model.alphabet;
  bits = read_number(in, 4, 8, "the width of a code");
  if (bits % 4 != 0) wm::damaged("codes have ", bits, " bits");
  order = static_cast<Order>(in.varint(bits == 4 ? 2 : 1, "the order of the codes"));
  model.shape = read_shape(in, size * 8 / bits);

  Groups& groups = model.groups;
  groups.steps = read_number(in, 1, model.shape.count(), "the size of a group");
  groups.phase = read_number(in, 0, groups.steps - 1, "the phase of the groups");
  groups.low = read_number(in, 0, model.alphabet.top(), "the low peak");
  groups.high = read_number(in, 0, model.alphabet.top(), "the high peak");
  groups.mean_trust = read_number(in, kLeastTrust, kMostTrust, "the trust in a mean");
  groups.spread_trust = read_number(in, kLeastTrust, kMostTrust, "the trust in a spread");
  model.zero = static_cast<int>(read_number(in, 0, 510, "the value of zero")) - 255;
  model.usual = read_number(in, 1, 255, "the usual spread");
  model.centre_unit = read_number(in, 0, 8191, "the unit of centres");
  model.spreads = read_rows(in, 1, model.shape.steps, blocks);
  for (const std::int8_t spread : model.spreads) {
    if (std::abs(spread) > kMostSpread) wm::damaged("a step has the spread ", +spread);
  }

  Factors& factors = model.factors;
  factors.gains.resize(in.varint(kMaxRank, "the rank"));
  for (std::uint16_t& gain : factors.gains) {
    gain = static_cast<std::uint16_t>(in.varint(UINT16_MAX, "a gain"));
  }
  factors.by_step = read_rows(in, factors.gains.size(), model.shape.steps, blocks);
  factors.by_lane = read_rows(in, factors.gains.size(), model.shape.lanes, blocks);
  return model;
}

}  // namespace packed
