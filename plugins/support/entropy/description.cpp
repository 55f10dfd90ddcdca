#include "support/entropy/description.hpp"

#include <algorithm>
#include <cassert>

namespace entropy {
namespace {

constexpr std::size_t kTableSize = std::tuple_size_v<Histogram>;
/// The format's limit on the bits that follow a code's 1.
constexpr unsigned kMaxCodeWidth = 16;

constexpr std::uint32_t zigzag(std::int32_t error) {
  return error >= 0 ? 2 * error : -2 * error - 1;
}
/// The inverse, modulo 2^32.
constexpr std::uint32_t unzigzag(std::uint32_t code) {
  return code % 2 == 0 ? code / 2 : ~(code / 2);
}

constexpr unsigned exp_golomb_bits(std::uint32_t value, unsigned order) {
  return 2 * width_of(value + (1U << order)) - 1 - order;
}

/// How one table's frequencies are guessed.
struct Style {
  unsigned shift = 0;        ///< From full precision to the table's own.
  std::uint32_t halves = 0;  ///< How far back like frequencies stand, in half tables; 0 if nowhere.
  std::uint32_t trust = 0;   ///< Lowers the order of the codes.
};

struct Guess {
  std::int32_t frequency;
  unsigned order;
};

/// The previous frequency, changed as it changed in the like place. A count's error is about its
/// square root, which has half its bits: hence the order.
Guess guess_at(std::span<const std::uint16_t> history, std::size_t at, Style style) {
  std::int32_t frequency = at % kTableSize == 0 ? 0 : history[at - 1] >> style.shift;
  const std::size_t distance = kTableSize / 2 * style.halves;
  if (distance != 0 && at > distance && at % kTableSize != 0) {
    frequency +=
        (history[at - distance] >> style.shift) - (history[at - distance - 1] >> style.shift);
    frequency = std::max(frequency, 0);
  }
  const unsigned order = (width_of(frequency) + 1) / 2;
  return {frequency, order - std::min(order, style.trust)};
}

/// Gives `put` each number, with its order, that describes the last table of the history.
template <class Put>
void describe(std::span<const std::uint16_t> history, Style style, unsigned precision, Put put) {
  put(style.shift, 0);
  put(style.halves, 0);
  put(style.trust, 0);
  std::size_t at = history.size() - kTableSize;
  for (std::uint32_t left = 1U << precision; left != 0; ++at) {
    const Guess guess = guess_at(history, at, style);
    const std::int32_t error = (history[at] >> style.shift) - guess.frequency;
    put(zigzag(error), guess.order);
    left -= history[at];
    if (history[at] != 0) continue;
    std::uint32_t run = 0;
    for (; history[at + 1] == 0; ++at) ++run;
    put(run, 0);
  }
}

/// Tries the other half of the table (the other sign), the last table, and the fourth last
/// (float-model has four contexts for each class of mean).
Style best_style(std::span<const std::uint16_t> history, unsigned shift, unsigned precision) {
  Style best{shift};
  unsigned fewest = UINT32_MAX;
  const auto consider = [&](Style style) {
    unsigned bits = 0;
    describe(history, style, precision,
             [&](std::uint32_t value, unsigned order) { bits += exp_golomb_bits(value, order); });
    if (bits >= fewest) return;
    fewest = bits;
    best = style;
  };
  for (const std::uint32_t halves : {0, 1, 2, 8}) {
    if (kTableSize / 2 * halves < history.size()) consider({shift, halves, 1});
  }
  for (const std::uint32_t trust : {0, 2}) consider({shift, best.halves, trust});
  return best;
}

}  // namespace

void TableWriter::write(const Table& table, std::uint32_t shares, bool thorough) {
  assert(table.bits <= precision_ && shares != 0);
  const unsigned shift = precision_ - table.bits;
  for (const std::uint16_t frequency : table.frequencies)
    history_.push_back(static_cast<std::uint16_t>(frequency << shift));
  describe(history_, thorough ? best_style(history_, shift, precision_) : Style{shift}, precision_,
           [&](std::uint32_t value, unsigned order) { put(value, order); });
  put(shares - 1);
}

void TableWriter::put(std::uint32_t value, unsigned order) {
  const std::uint64_t biased = value + (std::uint64_t{1} << order);
  const unsigned width = width_of(biased) - 1;
  assert(width <= kMaxCodeWidth && count_ < 8);
  const unsigned zeros = width - order;
  pending_ |= ((biased ^ std::uint64_t{1} << width) << 1 | 1) << zeros << count_;
  for (count_ += zeros + 1 + width; count_ >= 8; count_ -= 8, pending_ >>= 8) {
    out_.u8(static_cast<std::uint8_t>(pending_));
  }
}

void TableWriter::finish() {
  if (count_ != 0) out_.u8(static_cast<std::uint8_t>(pending_));
}

std::uint32_t TableReader::bits(unsigned count) {
  for (; count_ < count; count_ += 8) pending_ |= std::uint32_t{in_.u8()} << count_;
  const std::uint32_t value = pending_ & ((1U << count) - 1);
  pending_ >>= count;
  count_ -= count;
  return value;
}

std::uint32_t TableReader::take(unsigned order) {
  unsigned width = order;
  for (; pending_ == 0 && width <= kMaxCodeWidth; count_ = 8) {
    width += count_;
    pending_ = in_.u8();
  }
  const auto zeros = static_cast<unsigned>(std::countr_zero(pending_));
  width += zeros;
  if (width > kMaxCodeWidth) wm::damaged("a frequency table holds a number of more than 16 bits");
  bits(zeros + 1);
  return (1U << width) + bits(width) - (1U << order);
}

std::pair<std::span<const std::uint16_t>, std::uint32_t> TableReader::read() {
  const Style style{take(), take(), take()};
  if (style.shift > precision_) wm::damaged("a frequency table is shifted past its precision");
  std::size_t at = history_.size();
  history_.resize(at + kTableSize);
  for (std::uint32_t left = 1U << precision_; left != 0; ++at) {
    if (at >= history_.size()) wm::damaged("a frequency table adds up to too little");
    const Guess guess = guess_at(history_, at, style);
    const std::uint32_t error = take(guess.order);
    const std::uint32_t frequency = guess.frequency + unzigzag(error);
    if (frequency > left >> style.shift) wm::damaged("a frequency table adds up to too much");
    history_[at] = static_cast<std::uint16_t>(frequency << style.shift);
    left -= history_[at];
    if (frequency == 0) at += take();
  }
  return {std::span(history_).last(kTableSize), take() + 1};
}

}  // namespace entropy
