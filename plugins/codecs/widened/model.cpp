#include "codecs/widened/model.hpp"

#include <cmath>
#include <numeric>

#include "codecs/widened/blocks.hpp"

namespace widened {
namespace {

void put_floats(const std::vector<float>& floats, entropy::BlockEncoder& coder, wm::Builder& out) {
  std::vector<Pattern> patterns(floats.size());
  std::ranges::transform(floats, patterns.begin(), minifloat::bits_of);
  put_patterns(Number::kF32, patterns, coder, out);
}

std::vector<float> take_floats(std::size_t count, wm::Cursor& in, entropy::BlockDecoder& coder) {
  std::vector<float> floats(count);
  std::ranges::transform(take_patterns(Number::kF32, count, in, coder), floats.begin(),
                         minifloat::float_of);
  return floats;
}

/// Processors differ in the NaNs that they would make of any others.
void require_finite(const std::vector<float>& floats) {
  if (!std::ranges::all_of(floats, [](float one) { return std::isfinite(one); })) {
    wm::damaged("a term or a level is not finite");
  }
}

/// Calls `body` for each group with its superblock's factor.
template <class Body>
void for_each_factor(const Factored& list, const std::vector<Group>& groups, Body body) {
  auto next = list.factors.begin();
  float factor = 0;
  for (const Group& group : groups) {
    if (group.opens_superblock && !list.factors.empty()) factor = *next++;
    body(factor);
  }
}

void put_factored(const Factored& list, entropy::BlockEncoder& coder, wm::Builder& out) {
  out.varint(list.factors.empty() ? 0 : 1);
  put_floats(list.factors, coder, out);
  put_block(list.multiples, {}, coder, out);
  put_floats(list.plain, coder, out);
}

Factored take_factored(const std::vector<Group>& groups, wm::Cursor& in,
                       entropy::BlockDecoder& coder) {
  Factored list;
  if (in.varint(1, "the flag for factors") != 0) {
    list.factors =
        take_floats(std::ranges::count(groups, true, &Group::opens_superblock), in, coder);
  }
  std::size_t plain = 0;
  for_each_factor(list, groups, [&](float factor) { plain += factor == 0 ? 1 : 0; });
  list.multiples.resize(groups.size() - plain);
  take_block(in, {}, coder, list.multiples);
  list.plain = take_floats(plain, in, coder);
  return list;
}

std::vector<float> expand(const Factored& list, const std::vector<Group>& groups) {
  std::vector<float> floats;
  floats.reserve(groups.size());
  auto multiple = list.multiples.begin();
  auto plain = list.plain.begin();
  for_each_factor(list, groups, [&](float factor) {
    floats.push_back(factor == 0 ? *plain++ : Factored::product(factor, *multiple++));
  });
  require_finite(floats);
  return floats;
}

Scheme read_header(wm::Cursor in, std::size_t size) {
  const auto type = static_cast<Number>(in.varint(2, "the type"));
  const auto number = static_cast<Number>(in.varint(2, "the rounded type"));
  const auto method = static_cast<Method>(in.varint(4, "the method"));
  const std::size_t count = size / width_of(type);
  const Matrix matrix{type, count, in.varint(count, "the number of columns")};
  const Layout layout{in.varint(count, "a line's length"), in.varint(count, "a group's size"),
                      in.varint()};
  in.expect_end();
  if (size % width_of(type) != 0 || (number != type && type != Number::kF32) ||
      (matrix.columns != 0 && count % matrix.columns != 0) || layout.line < kLeastGroup ||
      layout.group < kLeastGroup || count % layout.line != 0 || layout.phase >= layout.period()) {
    wm::damaged("the header does not fit the chunk");
  }
  return {matrix, number, method, layout};
}

void predict_from_palettes(const Model& model, std::span<Pattern> patterns) {
  const Pattern* palette = model.palettes.data();
  for (std::size_t index = 0; index < model.groups.size(); ++index) {
    const Group& group = model.groups[index];
    const std::uint8_t last = model.extents[index];
    for (std::size_t i = group.first; i < group.first + group.size; ++i) {
      patterns[i] = palette[std::min(model.codes[i], last)];
    }
    palette += last + 1;
  }
}

}  // namespace

void write_model(const Model& model, const wm::Encoder& step, entropy::BlockEncoder& coder,
                 wm::Builder& out) {
  const auto& [matrix, number, method, layout, levels] = model.scheme;
  wm::Builder header;
  header.varint(static_cast<unsigned>(matrix.type)).varint(static_cast<unsigned>(number));
  header.varint(static_cast<unsigned>(method)).varint(matrix.columns);
  step.set_header(header.varint(layout.line).varint(layout.group).varint(layout.phase).bytes());

  if (method == Method::kLevels) put_floats(levels, coder, out.varint(levels.size()));
  if (method <= Method::kIntegers) put_block(model.extents, {}, coder, out);
  if (method == Method::kPalette) put_patterns(number, model.palettes, coder, out);
  if (method != Method::kPalette) put_factored(model.scales, coder, out);
  if (has_offsets(method)) put_factored(model.offsets, coder, out);
  put_block(model.codes, {}, coder, out);
}

Model read_model(const wm::Decoder& step, wm::Cursor& in, entropy::BlockDecoder& coder) {
  const Scheme scheme = read_header(step.header(), step.restored().size());
  const Method method = scheme.method;
  Model model{scheme, scheme.layout.groups(scheme.matrix.count), step.scratch(scheme.matrix.count)};
  if (method == Method::kLevels) {
    model.scheme.levels = take_floats(in.varint(kCodes, "the number of levels"), in, coder);
    require_finite(model.scheme.levels);
    model.scheme.levels.resize(kCodes);
  }
  if (method <= Method::kIntegers) {
    model.extents.resize(model.groups.size());
    take_block(in, {}, coder, model.extents);
  }
  if (method == Method::kPalette) {
    const std::size_t count =
        std::accumulate(model.extents.begin(), model.extents.end(), model.groups.size());
    if (count > scheme.matrix.count) wm::damaged("the palettes outnumber the numbers");
    model.palettes = take_patterns(scheme.number, count, in, coder);
  }
  if (method != Method::kPalette) model.scales = take_factored(model.groups, in, coder);
  if (has_offsets(method)) model.offsets = take_factored(model.groups, in, coder);
  take_block(in, {}, coder, model.codes);
  return model;
}

void predict(const Model& model, std::span<Pattern> patterns) {
  const Method method = model.scheme.method;
  if (method == Method::kPalette) return predict_from_palettes(model, patterns);
  const std::vector<float> scales = expand(model.scales, model.groups);
  const std::vector<float> offsets =
      has_offsets(method) ? expand(model.offsets, model.groups) : std::vector<float>();
  for (std::size_t index = 0; index < model.groups.size(); ++index) {
    const Group& group = model.groups[index];
    Terms terms{scales[index]};
    if (has_offsets(method)) terms.offset = offsets[index];
    if (method == Method::kIntegers) terms.depth = model.extents[index];
    evaluate(model.scheme, terms, model.codes.subspan(group.first, group.size),
             &patterns[group.first]);
  }
  narrow(model.scheme.number, patterns);
}

}  // namespace widened
