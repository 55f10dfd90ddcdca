#include <algorithm>
#include <cassert>
#include <optional>
#include <utility>

#include "codecs/float-model/codec.hpp"
#include "codecs/float-model/fine_ranks.hpp"
#include "codecs/float-model/leaning.hpp"
#include "codecs/float-model/planes.hpp"
#include "codecs/float-model/predict.hpp"
#include "codecs/float-model/ranks.hpp"

namespace floats {
namespace {

/// Numbers that are given whole, in rising order of position.
class Exceptions {
 public:
  Exceptions(wm::Bytes list, std::size_t width, std::size_t count)
      : list_(list, "the list of exceptions"), width_(width), count_(count) {
    advance(0);
  }

  /// Overwrites those among the numbers from `first` on.
  void apply(std::size_t first, wm::Buffer numbers) {
    while ((next_ - first) * width_ < numbers.size()) {
      assert(next_ >= first);
      wm::copy(list_.take(width_), numbers.subspan((next_ - first) * width_));
      advance(next_ + 1);
    }
  }

 private:
  void advance(std::size_t from) {
    next_ = count_;
    if (list_.remaining() == 0) return;
    next_ = from + list_.varint(count_, "the gap before an exception");
    if (next_ >= count_) wm::damaged("an exception lies past the last number");
  }

  wm::Cursor list_;
  std::size_t width_;
  std::size_t count_;
  std::size_t next_ = 0;
};

struct alignas(64) Tile {
  std::array<std::uint8_t, kTile + 2 * kSlack> predictions;
  std::array<std::uint8_t, kTile + 2 * kSlack> contexts;
  std::array<std::uint8_t, kTile> residuals;
  std::array<std::uint8_t, kTile> spare;
  std::array<std::uint8_t, 2 * kTile> narrow;
};

/// The entropy-coded symbols of the method of ranks, decoded a batch at a time.
class RankSymbols {
 public:
  RankSymbols(const wm::Call& call, wm::Cursor& in, entropy::BlockDecoder& coder, std::size_t most)
      : coder_(coder),
        untaken_(in.varint(most, "the number of symbols")),
        undecoded_pairs_((untaken_ + 1) / 2),
        pairs_(call.scratch<std::uint8_t>(kBatchPairs + kSlack).data()),
        symbols_(call.scratch<std::uint8_t>(kTile + 2 * kBatchPairs + 2 * kSlack).data()) {
    coder.open(in, undecoded_pairs_);
  }

  /// A tile of symbols is readable there, though fewer may be left. `stored` has the stored bytes
  /// that go with the symbols from here on.
  const std::uint8_t* next(wm::Bytes stored) {
    if (end_ - start_ < kTile) {
      std::memmove(symbols_, symbols_ + start_, end_ - start_);
      end_ -= std::exchange(start_, 0);
      const wm::Buffer pairs(pairs_, std::min(kBatchPairs, undecoded_pairs_));
      const std::size_t share =
          stored.size() * pairs.size() / std::max(undecoded_pairs_, std::size_t{1});
      coder_.read({}, pairs, {stored.first(share)});
      unpair(pairs, symbols_ + end_);
      undecoded_pairs_ -= pairs.size();
      end_ += 2 * pairs.size();
    }
    return symbols_ + start_;
  }

  void take(std::size_t count) {
    if (count > untaken_) wm::damaged("there are fewer symbols than numbers");
    untaken_ -= count;
    start_ += count;
  }

  void finish() const {
    if (untaken_ != 0) wm::damaged("there are more symbols than numbers");
  }

 private:
  /// Tuned: a longer batch reloads the coder's table less often, and takes more of the cache.
  static constexpr std::size_t kBatchPairs = 8192;
  static_assert(2 * kBatchPairs >= kTile);

  entropy::BlockDecoder& coder_;
  std::size_t untaken_;
  std::size_t undecoded_pairs_;
  std::uint8_t* pairs_;
  std::uint8_t* symbols_;
  std::size_t start_ = 0;  ///< These two bound the symbols that are decoded and not taken.
  std::size_t end_ = 0;
};

/// Writes numbers of the coded type to a chunk of its own type.
void deliver(Header header, wm::Bytes numbers, wm::Buffer out) {
  if (header.number == header.type) return wm::copy(numbers, out);
  widen(header.number, header.type, numbers.data(), numbers.size() / 2, out.data());
}

/// The fields of a modelled stream, up to the symbols or residuals.
struct Modelled {
  RawLayout layout;
  wm::Bytes raw;
  wm::Bytes last_numbers;  ///< Those after the last whole group.
  std::uint8_t window;
  Model model;
  wm::Bytes shorts;
  wm::Bytes exceptions;
};

Modelled read_modelled(Header header, std::size_t numbers, wm::Cursor& in,
                       entropy::BlockDecoder& coder) {
  const RawLayout layout(header.number, header.method, numbers / kGroup * kGroup);
  const wm::Bytes raw = in.take(layout.size());
  const wm::Bytes last_numbers = in.take(numbers % kGroup * width_of(header.number));
  // The model is read bit by bit, which would wait for memory at every step.
  entropy::Errand({wm::Cursor(in).rest().first(std::min<std::size_t>(in.remaining(), 2048))}, 1)
      .run();
  const std::uint8_t window = in.u8();
  Model model = read_model(layout.count, header.method, coder, in);
  const wm::Bytes shorts = in.take(model.short_codes ? layout.count / kShortsPerByte : 0);
  return {layout, raw, last_numbers, window, std::move(model), shorts, in.sized()};
}

void decode_modelled(const wm::Decoder& call, Header header, wm::Cursor& in,
                     entropy::BlockDecoder& coder, wm::Buffer out) {
  const std::size_t out_width = width_of(header.type);
  const auto [layout, raw, last_numbers, window, model, shorts, exception_list] =
      read_modelled(header, out.size() / out_width, in, coder);
  const std::size_t count = layout.count;
  deliver(header, last_numbers, out.subspan(count * out_width));
  Exceptions exceptions(exception_list, width_of(header.number), count);
  const Reordering to_residuals(model.order);
  std::optional<RankSymbols> symbols;
  std::optional<LeaningDecoder> leaning;
  if (header.method == Method::kRanks) {
    symbols.emplace(call, in, coder, count);
  } else if (header.method == Method::kLeaning) {
    leaning.emplace(call, in, count, !model.means.empty(), coder);
  } else {
    coder.open(in, header.method == Method::kFineRanks ? count / 2 : count);
  }

  Tile& tile = call.scratch<Tile>(1)[0];
  for (std::size_t first = 0; first < count; first += kTile) {
    const std::size_t size = std::min(kTile, count - first);
    const wm::Buffer predictions(tile.predictions.data(), size);
    const wm::Buffer place = out.subspan(first * out_width, size * out_width);
    const wm::Buffer numbers =
        header.number == header.type ? place : wm::Buffer(tile.narrow).first(2 * size);
    const auto remainder = layout.remainder(raw.data(), first, tile.spare.data());
    if (layout.packed_spare)
      unpack(layout.field, &raw[layout.spare_at(first)], {tile.spare.data(), size});
    if (symbols) {
      add_offsets(model, first, predictions);
      const std::uint8_t* own_shorts = shorts.empty() ? nullptr : &shorts[first / kShortsPerByte];
      const Ranked ranked{window, predictions, own_shorts,
                          symbols->next(layout.plane(raw, first, count)), remainder};
      symbols->take(restore(header.number, to_residuals, ranked, numbers.data()));
    } else if (header.method == Method::kFineRanks) {
      add_offsets(model, first, predictions);
      coder.read({}, {tile.residuals.data(), size / 2},
                 {layout.plane(raw, first, first + size), place});
      restore_finely(to_residuals, tile.residuals.data(), &raw[layout.spare_at(first)],
                     predictions.data(), numbers);
    } else {
      const wm::Buffer residuals(tile.residuals.data(), size);
      const entropy::Soon soon{layout.plane(raw, first + size, first + size + kTile), place};
      if (leaning) {
        predict_leaning(model, first, predictions, tile.contexts.data());
        leaning->read(tile.contexts.data(), residuals, soon);
      } else {
        predict_in_context(model, header.number, first, predictions, tile.contexts.data());
        coder.read({tile.contexts.data(), size}, residuals, soon);
      }
      merge(header.number, window, predictions, tile.residuals.data(), remainder, numbers.data());
    }
    exceptions.apply(first, numbers);
    if (header.number != header.type) deliver(header, numbers, place);
    report_progress(call, first + size, out_width);
  }
  if (leaning) return leaning->finish();
  if (symbols) symbols->finish();
  coder.finish();
}

}  // namespace

void decode(const wm::Decoder& step, Header header, entropy::BlockDecoder& coder) {
  const wm::Buffer out = step.restored();
  const std::size_t count = out.size() / width_of(header.type);
  if (out.size() % width_of(header.type) != 0)
    wm::damaged("a chunk of ", out.size(), " bytes is not whole numbers");
  wm::Cursor in(step.stream(), "the coded stream");
  if (header.method == Method::kStored) {
    deliver(header, in.take(count * width_of(header.number)), out);
  } else if (header.method != Method::kPlanes) {
    decode_modelled(step, header, in, coder, out);
  } else if (header.number == header.type) {
    decode_planes(step, header.number, in, coder, out);
  } else {
    const wm::Buffer numbers = step.scratch<std::uint8_t>(2 * count);
    decode_planes(step, header.number, in, coder, numbers);
    deliver(header, numbers, out);
  }
  in.expect_end();
}

}  // namespace floats
