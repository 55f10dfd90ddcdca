#include "codecs/float-model/model.hpp"

#include <algorithm>

namespace floats {
namespace {

void write_series(const auto& values, std::size_t count, const entropy::Options& options,
                  entropy::BlockEncoder& coder, wm::Builder& out) {
  const std::vector<std::uint8_t> bytes(values.begin(), values.begin() + count);
  std::vector<std::uint8_t> block(entropy::bound(count));
  out.put(wm::Bytes(block).first(coder.encode(bytes, {}, block, options)));
}

template <class Series>
Series read_series(std::size_t count, std::size_t slack, entropy::BlockDecoder& coder,
                   wm::Cursor& in) {
  std::vector<std::int8_t> bytes(count + slack);
  coder.decode(in, {}, {reinterpret_cast<std::uint8_t*>(bytes.data()), count});
  return {bytes.begin(), bytes.end()};
}

}  // namespace

void write_model(const Model& model, Method method, entropy::BlockEncoder& coder,
                 wm::Builder& out) {
  // Where speed is the aim, a few bytes go to more ways: 512 offsets then get the 16 that vectors
  // need.
  const entropy::Options options{.symbols_per_way = has_factors(method) ? 128U : 32U};
  out.varint(model.row_length);
  write_series(model.rows, model.rows.size(), options, coder, out);
  write_series(model.columns, model.row_length, options, coder, out);
  if (!has_factors(method)) {
    out.put(model.order);
    if (method == Method::kRanks) out.u8(model.short_codes ? 1 : 0);
    return;
  }
  out.u8(model.last_class);
  for (const std::vector<Factor>* factors : {&model.spreads, &model.means}) {
    out.varint(factors->size());
    for (const Factor& factor : *factors) {
      out.u8(factor.gain);
      write_series(factor.rows, model.rows.size(), options, coder, out);
      write_series(factor.columns, model.row_length, options, coder, out);
    }
  }
}

Model read_model(std::size_t count, Method method, entropy::BlockDecoder& coder, wm::Cursor& in) {
  Model model;
  model.row_length = in.varint(std::min(count, kMaxRowLength), "the row length");
  if (model.row_length < kMinRowLength)
    wm::damaged("rows of ", model.row_length, " numbers are too short");
  const std::size_t rows = (count + model.row_length - 1) / model.row_length;
  model.rows = read_series<std::vector<std::uint8_t>>(rows, 0, coder, in);
  model.columns = read_series<Columns<std::uint8_t>>(model.row_length, kSlack, coder, in);
  if (!has_factors(method)) {
    const wm::Bytes order = in.take(2 * order_steps(method));
    if (std::ranges::max(order) >= order.size())
      wm::damaged("the order of codes has an entry past ", order.size() - 1);
    model.order.assign(order.begin(), order.end());
    model.short_codes = method == Method::kRanks && in.varint(1, "the choice of short codes") != 0;
    return model;
  }
  model.last_class = in.u8();
  const std::size_t classes = method == Method::kLeaning ? kMaxLeaningClasses : kMaxClasses;
  if (model.last_class >= classes) wm::damaged("there are more than ", classes, " classes");
  for (std::vector<Factor>* factors : {&model.spreads, &model.means}) {
    factors->resize(in.varint(kMaxFactors, "the number of factors"));
    for (Factor& factor : *factors) {
      factor.gain = in.u8();
      factor.rows = read_series<std::vector<std::int8_t>>(rows, 0, coder, in);
      factor.columns = read_series<Columns<std::int16_t>>(model.row_length, kSlack, coder, in);
    }
  }
  return model;
}

}  // namespace floats
