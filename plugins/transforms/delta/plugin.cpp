#include <weightmill/plugin.hpp>

#include <array>

#include "transforms/delta/floats.hpp"
#include "transforms/delta/selection.hpp"

namespace delta {
namespace {

struct FloatType {
  std::string_view name;
  Format format;
};

constexpr std::array<FloatType, 7> kFloatTypes{{{"f32", {4, 23}},
                                                {"bf16", {2, 7}},
                                                {"f16", {2, 10}},
                                                {"f8_e4m3", {1, 3}},
                                                {"f8_e4m3fnuz", {1, 3}},
                                                {"f8_e5m2", {1, 2}},
                                                {"f8_e5m2fnuz", {1, 2}}}};

/// One way to code a chunk.
struct Candidate {
  wm::Bytes selection;  ///< Empty when every value is coded.
  Pairs selected;
  Model model;

  [[nodiscard]] std::uint64_t bytes() const { return selection.size() + model.bytes; }
};

std::size_t width_of(const wm::Stream& input) {
  const std::size_t size = input.type.block_items == 1 ? input.type.block_bytes : 1;
  const std::size_t width = size % 4 == 0 ? 4 : size % 2 == 0 ? 2 : 1;
  return input.bytes.size() % width == 0 ? width : 1;
}

std::optional<std::uint32_t> mantissa_of(const wm::Type& type, std::size_t width) {
  for (const auto& [name, format] : kFloatTypes) {
    if (wm::is(type, name) && format.width == width) return format.mantissa;
  }
  return std::nullopt;
}

Toll toll_of(const wm::Call& call) {
  return {static_cast<std::uint64_t>(call.integer("min_gain"))};
}

Format read_format(wm::Cursor& header, std::uint32_t width) {
  const Format format{width, header.u8(), header.u8()};
  const int exponent = static_cast<int>(8 * width - 1 - format.mantissa - format.padding);
  if (exponent < 1 || exponent > 8 || format.mantissa > kMaxMantissa ||
      (format.padding != 0 && width != 4)) {
    wm::damaged("no float of ", width, " bytes has ", format.mantissa, " mantissa bits and ",
                format.padding, " of padding");
  }
  return format;
}

class Delta {
 public:
  // Selected values and base, symbols, contexts, escapes and the entropy coder's words.
  static std::uint64_t memory(const wm::Call& /*call*/, std::uint64_t size) { return 8 * size; }

  bool encode(wm::Encoder& step) {
    const wm::Stream input = step.input();
    const Pairs all{input.bytes, step.context().bytes, width_of(input)};
    if (all.base.size() != all.values.size()) return false;
    const auto [selection, pairs, model] = choose(step, all);

    wm::Builder header;
    header.u8(static_cast<std::uint8_t>(model.method)).u8(static_cast<std::uint8_t>(all.width));
    Streams streams;
    if (model.method == Method::kGrid) {
      header.u8(static_cast<std::uint8_t>(model.format.mantissa));
      header.u8(static_cast<std::uint8_t>(model.format.padding));
      header.u8(static_cast<std::uint8_t>(model.packing));
      streams = encode_floats(step, model, pairs, encoder_);
    } else {
      const wm::Buffer differences = step.scratch(pairs.values.size());
      take_differences(model.method, pairs, differences);
      const wm::Buffer out = step.allocate(planes_bound(differences.size(), all.width));
      streams.moves = out.first(write_planes(step, differences, all.width, out, encoder_));
    }
    step.set_header(header.bytes());
    step.emit({.name = "selection", .bytes = selection});
    step.emit({.name = "moves", .bytes = streams.moves});
    step.emit({.name = "remainders", .bytes = streams.remainders});
    step.emit({.name = "escapes", .bytes = streams.escapes});
    return true;
  }

  void decode(wm::Decoder& step) {
    step.expect_streams(4);
    const wm::Buffer all = step.restored();
    const wm::Bytes base = step.context();
    if (base.size() != all.size()) {
      wm::damaged("the base has ", base.size(), " bytes instead of ", all.size());
    }
    wm::Cursor header = step.header();
    const auto method = static_cast<Method>(header.varint(2, "the method"));
    const std::uint32_t width = header.u8();
    if ((width != 1 && width != 2 && width != 4) || all.size() % width != 0) {
      wm::damaged(all.size(), " bytes cannot be values of width ", width);
    }

    if (step.stream(0).empty()) {
      decode_selected(step, header, method, width, base, all);
    } else {
      const Selection selection = Selection::read(step.stream(0), all.size() / width, decoder_);
      const wm::Buffer selected = step.scratch(selection.count() * width);
      // Copying first reads the base at full speed, and leaves it in cache to pick from.
      wm::copy(base, all);
      selection.gather(all, width, selected);
      decode_selected(step, header, method, width, selected, selected);
      selection.scatter(selected, width, all);
    }
    header.expect_end();
  }

 private:
  Candidate consider(const wm::Encoder& step, const Pairs& all, const Selection& selection) {
    Pairs pairs = all;
    wm::Bytes stream;
    if (!selection.is_everything()) {
      for (wm::Bytes* side : {&pairs.values, &pairs.base}) {
        const wm::Buffer selected = step.scratch(selection.count() * all.width);
        selection.gather(*side, all.width, selected);
        *side = selected;
      }
      const wm::Buffer out = step.allocate(selection.bound());
      stream = out.first(selection.write(out, encoder_));
    }
    const Model model = fit(pairs, mantissa_of(step.input().type, all.width), toll_of(step));
    return {stream, pairs, model};
  }

  /// Codes either just the changed values, or also the unchanged ones among them.
  Candidate choose(const wm::Encoder& step, const Pairs& all) {
    const Selection changed = Selection::of_changes(all);
    const Selection words = changed.rounded_up();
    if (changed.count() < words.count() / 16) return consider(step, all, changed);

    // An unchanged value still pays for its remainder, which is longest in the widest floats.
    const std::size_t tolerated = words.count() / (all.width == 4 ? 32 : 4);
    const bool few_unchanged = words.count() - changed.count() <= tolerated;
    Candidate dense = consider(step, all, words);
    if (few_unchanged) return dense;
    Candidate sparse = consider(step, all, changed);
    return std::move(toll_of(step)(sparse.bytes(), 2) < dense.bytes() ? sparse : dense);
  }

  void decode_selected(const wm::Decoder& step, wm::Cursor& header, Method method,
                       std::uint32_t width, wm::Bytes base, wm::Buffer values) {
    if (method == Method::kGrid) {
      const Format format = read_format(header, width);
      const auto packing = static_cast<Packing>(header.varint(2, "the packing"));
      const Streams streams{step.stream(1), step.stream(2), step.stream(3)};
      return decode_floats(step, format, packing, streams, base, values, decoder_);
    }
    if (!step.stream(2).empty() || !step.stream(3).empty()) {
      wm::damaged("only floats have remainders and escapes");
    }
    wm::Cursor moves(step.stream(1), "the moves");
    const wm::Buffer differences = step.scratch(values.size());
    read_planes(step, moves, width, differences, decoder_);
    moves.expect_end();
    add_differences(method, differences, base, values);
  }

  entropy::BlockEncoder encoder_;
  entropy::BlockDecoder decoder_;
};

}  // namespace
}  // namespace delta

WEIGHTMILL_PLUGINS(wm::Plugin("delta", "Codes values by how they differ from a base model's")
                       .integer("min_gain", 3, {0, 100},
                                "percent that a slower coding must save to be chosen")
                       .transform<delta::Delta>({.outputs = "selection,moves,remainders,escapes",
                                                 .min_contexts = 1}))
