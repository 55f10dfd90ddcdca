#include "support/entropy/table.hpp"

#include <algorithm>
#include <bit>

namespace entropy {
namespace {

/// log2(1 + i / 256), a bit at a time by squaring.
constexpr auto kLogarithms = [] {
  std::array<std::uint32_t, 257> logarithms{};
  for (std::uint64_t i = 0; i < 256; ++i) {
    std::uint64_t value = (256 + i) << 22;
    for (unsigned bit = 0; bit < kFractionBits; ++bit) {
      value = value * value >> 30;
      const auto carry = static_cast<std::uint32_t>(value >> 31);
      value >>= carry;
      logarithms[i] = logarithms[i] << 1 | carry;
    }
  }
  logarithms[256] = kBit;
  return logarithms;
}();

unsigned width_of(std::uint64_t value) { return static_cast<unsigned>(std::bit_width(value)); }

/// Moves one slot to (`step` 1) or from (-1) the symbol where that is cheapest. The worth of a
/// slot to a symbol is close to count / (frequency + step / 2).
void move_slot(const Histogram& counts, wm::Bytes present, int step, Table& table) {
  std::uint8_t best = 0;
  std::int64_t best_count = step > 0 ? 0 : 1;
  std::int64_t best_slots = step > 0 ? 1 : 0;
  for (const std::uint8_t symbol : present) {
    if (table.frequencies[symbol] + step == 0) continue;
    const std::int64_t slots = 2 * table.frequencies[symbol] + step;
    if ((counts[symbol] * best_slots - best_count * slots) * step > 0) {
      best = symbol;
      best_count = counts[symbol];
      best_slots = slots;
    }
  }
  table.frequencies[best] = static_cast<std::uint16_t>(table.frequencies[best] + step);
}

/// Neighbours in a table differ by about the square root of their frequency.
unsigned order_after(std::uint32_t frequency) { return (width_of(frequency) + 1) / 2; }

}  // namespace

std::uint64_t log2_fixed(std::uint64_t value) {
  const unsigned whole = width_of(value) - 1;
  const std::uint64_t fraction = value << (63 - whole) << 1 >> 40;
  const std::uint64_t below = kLogarithms[fraction >> 16];
  const std::uint64_t above = kLogarithms[(fraction >> 16) + 1];
  return whole * kBit + below + ((above - below) * (fraction & 0xFFFF) >> 16);
}

std::uint64_t ideal_cost(std::span<const std::uint32_t> counts) {
  std::uint64_t total = 0;
  std::uint64_t known = 0;
  for (const std::uint32_t count : counts) {
    total += count;
    if (count > 1) known += count * log2_fixed(count);
  }
  return total == 0 ? 0 : total * log2_fixed(total) - known;
}

std::uint64_t cost_with_table(std::span<const std::uint32_t> counts) {
  const std::uint64_t present = counts.size() - std::ranges::count(counts, 0U);
  return ideal_cost(counts) + (present == 0 ? 0 : 16 + 6 * present) * kBit;
}

Table fit_table(const Histogram& counts, unsigned precision) {
  std::array<std::uint8_t, 256> symbols{};
  std::size_t present = 0;
  std::uint64_t total = 0;
  for (unsigned symbol = 0; symbol < 256; ++symbol) {
    if (counts[symbol] != 0) symbols[present++] = static_cast<std::uint8_t>(symbol);
    total += counts[symbol];
  }
  const wm::Bytes counted(symbols.data(), present);

  // More slots than symbols would only make the table longer.
  Table table{.bits = std::min(precision, width_of(total))};
  const std::uint64_t slots = std::uint64_t{1} << table.bits;

  // Symbols that earn less than a slot get one, and the others share what is left.
  std::uint64_t shared_slots = slots;
  std::uint64_t shared_total = total;
  for (const std::uint8_t symbol : counted) {
    if (counts[symbol] * slots >= total) continue;
    --shared_slots;
    shared_total -= counts[symbol];
  }
  const std::uint64_t scale = (shared_slots << 40) / std::max<std::uint64_t>(shared_total, 1);
  std::uint64_t given = 0;
  for (const std::uint8_t symbol : counted) {
    const std::uint64_t share = (counts[symbol] * scale + (std::uint64_t{1} << 39)) >> 40;
    table.frequencies[symbol] = static_cast<std::uint16_t>(std::max<std::uint64_t>(share, 1));
    given += table.frequencies[symbol];
  }
  for (; given < slots; ++given) move_slot(counts, counted, 1, table);
  for (; given > slots; --given) move_slot(counts, counted, -1, table);
  return table;
}

void BitWriter::number(std::uint32_t value, unsigned order) {
  const std::uint64_t biased = value + (std::uint64_t{1} << order);
  const unsigned width = width_of(biased) - 1;
  const unsigned zeros = width - order;
  pending_ |= ((biased ^ std::uint64_t{1} << width) << 1 | 1) << zeros << count_;
  for (count_ += zeros + 1 + width; count_ >= 8; count_ -= 8, pending_ >>= 8) {
    out_.u8(static_cast<std::uint8_t>(pending_));
  }
}

void BitWriter::flush() {
  if (count_ != 0) out_.u8(static_cast<std::uint8_t>(pending_));
  pending_ = count_ = 0;
}

std::uint32_t BitReader::bits(unsigned count) {
  for (; count_ < count; count_ += 8) pending_ |= std::uint32_t{in_.u8()} << count_;
  const std::uint32_t value = pending_ & ((1U << count) - 1);
  pending_ >>= count;
  count_ -= count;
  return value;
}

std::uint32_t BitReader::number(unsigned order) {
  unsigned width = order;
  while (bits(1) == 0) {
    if (++width > 16) wm::damaged("a frequency table holds a number of more than 16 bits");
  }
  return (1U << width) + bits(width) - (1U << order);
}

void write_table(const Table& table, BitWriter& out) {
  std::uint32_t left = 1U << table.bits;
  std::uint32_t previous = 0;
  for (unsigned symbol = 0; left != 0; ++symbol) {
    const std::uint32_t frequency = table.frequencies[symbol];
    out.number(frequency >= previous ? 2 * (frequency - previous) : 2 * (previous - frequency) - 1,
               order_after(previous));
    left -= frequency;
    previous = frequency;
    if (frequency != 0) continue;
    unsigned run = 0;
    while (table.frequencies[symbol + run + 1] == 0) ++run;
    out.number(run);
    symbol += run;
  }
}

Table read_table(unsigned bits, BitReader& in) {
  Table table{.bits = bits};
  std::uint32_t left = 1U << bits;
  std::uint32_t frequency = 0;
  for (unsigned symbol = 0; left != 0; ++symbol) {
    const std::uint32_t change = in.number(order_after(frequency));
    frequency += change % 2 == 0 ? change / 2 : ~(change / 2);
    if (symbol > 255 || frequency > left) wm::damaged("a frequency table does not add up");
    table.frequencies[symbol] = static_cast<std::uint16_t>(frequency);
    left -= frequency;
    if (frequency == 0) symbol += in.number();
  }
  return table;
}

}  // namespace entropy
