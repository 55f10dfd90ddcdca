#include "transforms/delta/floats.hpp"

#include <array>

#include "transforms/delta/kernels.hpp"

namespace delta {
namespace {

/// Values that are decoded together, so that their symbols stay in the first-level cache.
constexpr std::size_t kTile = 8 * kGroup;

/// Feeds remainders to `restore`, which reads ahead, from a padded copy once few are left.
class RemainderReader {
 public:
  explicit RemainderReader(wm::Bytes bytes) : bytes_(bytes) {}

  void restore_group(const Grid& grid, wm::Bytes symbols, const std::uint8_t* base,
                     std::uint8_t* values) {
    if (!in_tail_ && bytes_.size() - position_ / 8 < kRestoreReach) {
      const wm::Bytes rest = bytes_.subspan(position_ / 8);
      wm::copy(rest, tail_);
      bytes_ = wm::Bytes(tail_).first(rest.size());
      position_ %= 8;
      in_tail_ = true;
    }
    position_ = restore(grid, symbols, base, bytes_.data(), position_, values);
    if (position_ > 8 * bytes_.size()) wm::damaged("the remainders end too soon");
  }

  void finish() const {
    if (divide_up(position_, 8) != bytes_.size()) wm::damaged("remainders are left over");
  }

 private:
  wm::Bytes bytes_;
  std::size_t position_ = 0;
  bool in_tail_ = false;
  std::array<std::uint8_t, 2 * kRestoreReach> tail_{};
};

template <class Visit>
void for_each_escape(wm::Bytes symbols, Visit visit) {
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    const void* found = std::memchr(&symbols[i], kEscape, symbols.size() - i);
    if (found == nullptr) return;
    i = static_cast<const std::uint8_t*>(found) - symbols.data();
    visit(i);
  }
}

wm::Bytes write_escapes(const wm::Encoder& step, wm::Bytes symbols, const Pairs& pairs,
                        entropy::BlockEncoder& encoder) {
  wm::Builder whole;
  for_each_escape(symbols, [&](std::size_t i) {
    whole.put(pairs.values.subspan(i * pairs.width, pairs.width));
  });
  wm::Builder count;
  count.varint(whole.size() / pairs.width);
  const wm::Buffer out = step.allocate(count.size() + planes_bound(whole.size(), pairs.width));
  wm::copy(count.bytes(), out);
  const wm::Buffer rest = out.subspan(count.size());
  return out.first(count.size() + write_planes(step, whole.bytes(), pairs.width, rest, encoder));
}

wm::Bytes read_escapes(const wm::Call& call, wm::Bytes stream, std::size_t most, std::size_t width,
                       entropy::BlockDecoder& decoder) {
  wm::Cursor in(stream, "the escapes");
  const wm::Buffer whole = call.scratch(in.varint(most, "the number of escapes") * width);
  read_planes(call, in, width, whole, decoder);
  in.expect_end();
  return whole;
}

}  // namespace

Streams encode_floats(const wm::Encoder& step, const Model& model, const Pairs& pairs,
                      entropy::BlockEncoder& encoder) {
  const std::size_t count = pairs.count();
  const bool with_contexts = model.packing == Packing::kBytesInContext;
  const wm::Buffer padded = step.scratch(count + 1);
  padded[count] = kEscape;  // Fills the last byte of an odd number of nibbles.
  const wm::Buffer symbols = padded.first(count);
  const wm::Buffer contexts = step.scratch(with_contexts ? count : 0);
  const wm::Buffer bits = step.allocate(count * model.format.longest_remainder() / 8 + 16);
  std::size_t position = 0;
  for (std::size_t first = 0; first < count; first += kGroup) {
    const Grid grid{model.format, model.floors[first / kGroup]};
    const Pairs group = pairs.slice(first, kGroup);
    Remainders remainders;
    compare(grid, reach(model.packing), group, &symbols[first], remainders);
    position = append(model.format, remainders, bits.data(), position);
    if (with_contexts) find_contexts(grid, group.base, &contexts[first]);
  }

  wm::Buffer packed = symbols;
  if (model.packing == Packing::kNibbles) {
    packed = step.scratch(divide_up(count, 2));
    pack_nibbles(symbols.data(), packed);
  }
  const wm::Buffer moves =
      step.allocate(entropy::bound(model.floors.size()) + entropy::bound(count));
  std::size_t size = encoder.encode(model.floors, {}, moves);
  size += encoder.encode(packed, contexts, moves.subspan(size));
  return {moves.first(size), bits.first(divide_up(position, 8)),
          write_escapes(step, symbols, pairs, encoder)};
}

void decode_floats(const wm::Call& call, const Format& format, Packing packing,
                   const Streams& streams, wm::Bytes base, wm::Buffer values,
                   entropy::BlockDecoder& decoder) {
  const std::size_t width = format.width;
  const std::size_t count = values.size() / width;
  wm::Cursor escapes(read_escapes(call, streams.escapes, count, width, decoder), "the escapes");
  RemainderReader remainders(streams.remainders);

  wm::Cursor moves(streams.moves, "the moves");
  const wm::Buffer floors = call.scratch(divide_up(count, kGroup));
  decoder.decode(moves, {}, floors);
  if (std::ranges::count(floors, 0) != 0) wm::damaged("a floor is zero");
  decoder.open(moves, packing == Packing::kNibbles ? divide_up(count, 2) : count);
  moves.expect_end();

  alignas(64) std::array<std::uint8_t, kTile> symbol_room;
  alignas(64) std::array<std::uint8_t, kTile> room;
  for (std::size_t tile = 0; tile < count; tile += kTile) {
    const wm::Buffer symbols = wm::Buffer(symbol_room).first(std::min(kTile, count - tile));
    const auto for_each_group = [&](auto visit) {
      for (std::size_t i = 0; i < symbols.size(); i += kGroup) {
        visit(Grid{format, floors[(tile + i) / kGroup]}, i, std::min(kGroup, symbols.size() - i));
      }
    };
    if (packing == Packing::kNibbles) {
      const wm::Buffer nibbles = wm::Buffer(room).first(divide_up(symbols.size(), 2));
      decoder.read({}, nibbles);
      unpack_nibbles(nibbles, symbols.data());
    } else if (packing == Packing::kBytes) {
      decoder.read({}, symbols);
    } else {
      for_each_group([&](Grid grid, std::size_t i, std::size_t size) {
        find_contexts(grid, base.subspan((tile + i) * width, size * width), &room[i]);
      });
      decoder.read(wm::Bytes(room).first(symbols.size()), symbols);
    }
    for_each_group([&](Grid grid, std::size_t i, std::size_t size) {
      const std::size_t start = (tile + i) * width;
      remainders.restore_group(grid, symbols.subspan(i, size), &base[start], &values[start]);
    });
    with_width(width, [&]<class Value>(Value) {
      for_each_escape(symbols, [&](std::size_t i) {
        store(load<Value>(escapes.take(sizeof(Value)).data(), 0), values.data(), tile + i);
      });
    });
  }
  decoder.finish();
  remainders.finish();
  escapes.expect_end();
}

}  // namespace delta
