// Fits a model to a chunk, and codes its matrix by that.
#include "codecs/packed-model/codec.hpp"
#include "codecs/packed-model/factors.hpp"
#include "codecs/packed-model/predictor.hpp"
#include "codecs/packed-model/survey.hpp"
#include "codecs/packed-model/symbols.hpp"

namespace packed {
namespace {

/// The codes if they have four bits, and otherwise their high or their low nibbles.
struct Plane {
  wm::Buffer nibbles;
  std::span<std::uint16_t> classes;
  Logits logits;
};

/// `room` takes the nibbles of 8-bit codes, and the matrix then keeps only its low ones.
std::vector<Plane> classify(const Model& model, wm::Buffer matrix, wm::Buffer room,
                            const wm::Call& call) {
  const bool has_lows = model.alphabet.bits == 8;
  std::vector<Plane> planes;
  planes.push_back(
      {has_lows ? room : matrix, call.scratch<std::uint16_t>(matrix.size()), Logits(model, false)});
  if (has_lows) {
    planes.push_back({matrix, call.scratch<std::uint16_t>(matrix.size()), Logits(model, true)});
    std::ranges::transform(matrix, room.begin(), [](std::uint8_t code) { return code >> 4; });
  }
  Predictor predictor(model);
  for (std::size_t first = 0; first < matrix.size(); first += model.shape.lanes) {
    predictor.classify(&planes[0].classes[first]);
    if (has_lows) predictor.classify_lows(&room[first], &planes[1].classes[first]);
    predictor.learn(&matrix[first]);
  }
  for (std::uint8_t& code : matrix.first(has_lows ? matrix.size() : 0)) code &= 15;
  return planes;
}

void fit_logits(Plane& plane) {
  std::vector<Counts> counts(plane.logits.classes());
  for (std::size_t at = 0; at < plane.nibbles.size(); ++at)
    ++counts[plane.classes[at]][plane.nibbles[at]];
  plane.logits.fit(counts);
}

}  // namespace

wm::Bytes encode_matrix(const wm::Encoder& step, unsigned bits, entropy::BlockEncoder& blocks) {
  const wm::Stream input = step.input();
  Model model;
  model.alphabet = guess_alphabet(input.bytes, bits);
  const wm::Buffer codes = step.scratch(input.bytes.size() * 8 / bits);
  unpack_codes(model.alphabet, input.bytes, codes.data());
  if (!guess_layout(input, step.position(), codes, model)) return {};
  const wm::Buffer matrix = step.scratch(codes.size());
  gather_steps(model.shape, codes.data(), matrix.data());
  fit_spreads_and_factors(matrix.data(), model, step);

  wm::Builder head;
  write_model(model, blocks, head.u8(static_cast<std::uint8_t>(Method::kMatrix)));
  std::vector<Plane> planes = classify(model, matrix, codes, step);
  for (Plane& plane : planes) {
    fit_logits(plane);
    plane.logits.write(head);
  }

  const std::size_t lanes = model.shape.lanes;
  const std::size_t most_in_step = 2 * lanes * planes.size();
  const wm::Buffer room = step.allocate(input.bytes.size() + most_in_step);
  std::uint8_t* const end = room.data() + room.size();
  std::uint8_t* words = end;
  States states;
  states.fill(kLowestState);
  for (std::size_t first = matrix.size(); first != 0;) {
    if (words < room.data() + most_in_step) return {};
    first -= lanes;
    for (auto plane = planes.rbegin(); plane != planes.rend(); ++plane) {
      words = encode_nibbles(plane->logits, &plane->classes[first],
                             plane->nibbles.subspan(first, lanes), states, words);
    }
  }
  for (const std::uint32_t state : states) head.u32(state);
  return put_before(head, room, end - words);
}

}  // namespace packed
