#include "support/nibble-rans/tables.hpp"

#include <numeric>

namespace nibble_rans {
namespace {

/// The frequencies that a table stores; the last follows from their sum.
constexpr std::size_t kStoredFrequencies = 15;

/// Tuned: about what the 15 changes of a table take once they are entropy-coded.
constexpr std::uint64_t kTableCost = 64 * entropy::kBit;
/// A table of its own seems to save a sample 15 / (2 ln 2) = 11 bits by chance alone, and loses as
/// much on each like number of nibbles outside it.
constexpr std::uint64_t kChanceSaving = 22 * entropy::kBit;

/// What a nibble with this many slots costs.
std::uint64_t cost_of(unsigned frequency) {
  return frequency == 0 ? 0 : 8 * entropy::kBit - entropy::log2_fixed(frequency);
}

/// Rounds the shares down, then deals out or takes back slots where that costs least.
Table fit_table(const Counts& counts, unsigned always) {
  const std::uint64_t total = std::accumulate(counts.begin(), counts.end(), std::uint64_t{0});
  if (total == 0) return kEvenTable;
  Table table{};
  auto& frequency = table.frequency;
  std::size_t sum = 0;
  for (unsigned nibble = 0; nibble < 16; sum += frequency[nibble++]) {
    // The first nibble's slot keeps the last from having all 256.
    const bool needed = counts[nibble] != 0 || nibble < std::max(always, 1U) || nibble == 15;
    frequency[nibble] = static_cast<std::uint8_t>(
        std::clamp<std::uint64_t>(counts[nibble] * kSlots / total, needed ? 1 : 0, kMaxFrequency));
  }
  while (sum != kSlots) {
    const int change = sum < kSlots ? 1 : -1;
    std::int64_t least = INT64_MAX;
    std::uint8_t* best = frequency.data();
    for (unsigned nibble = 0; nibble < 16; ++nibble) {
      const int now = frequency[nibble];
      if (now == 0 || now + change == 0 || now + change > kMaxFrequency) continue;
      const auto cost =
          static_cast<std::int64_t>(counts[nibble] * (cost_of(now + change) - cost_of(now)));
      if (cost >= least) continue;
      least = cost;
      best = &frequency[nibble];
    }
    *best = static_cast<std::uint8_t>(*best + change);
    sum += change;
  }
  table.set_starts();
  return table;
}

}  // namespace

FittedTables fit_tables(std::span<const Counts> counts, std::size_t stride, unsigned alphabet) {
  FittedTables fitted;
  std::uint64_t cost = 0;
  Counts open{};
  const auto close = [&](std::size_t end) {
    const Table table = fit_table(open, stride == 1 ? 0 : alphabet);
    fitted.by_class.resize(end, table);
    cost += kTableCost;
    for (unsigned nibble = 0; nibble < 16; ++nibble) {
      cost += stride * open[nibble] * cost_of(table.frequency[nibble]);
    }
  };
  const std::uint64_t worthwhile = kTableCost / stride + (stride == 1 ? 0 : kChanceSaving);
  std::uint64_t open_cost = 0;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    if (counts[index] == Counts{}) continue;
    Counts joined{};
    std::ranges::transform(open, counts[index], joined.begin(), std::plus<>());
    const std::uint64_t own_cost = entropy::ideal_cost(counts[index]);
    const std::uint64_t joined_cost = entropy::ideal_cost(joined);
    const bool apart = joined_cost > open_cost + own_cost + worthwhile;
    if (apart) close(index);
    open = apart ? counts[index] : joined;
    open_cost = apart ? own_cost : joined_cost;
  }
  close(counts.size());
  fitted.cost = cost / (8 * entropy::kBit);
  return fitted;
}

TableChanges describe_tables(std::span<const Table> tables) {
  TableChanges stored{std::vector<std::uint8_t>((tables.size() + 7) / 8), {}};
  const Table* last = &kEvenTable;
  for (std::size_t index = 0; index < tables.size(); last = &tables[index++]) {
    if (tables[index].frequency == last->frequency) continue;
    stored.map[index / 8] |= static_cast<std::uint8_t>(1 << index % 8);
    for (std::size_t nibble = 0; nibble < kStoredFrequencies; ++nibble) {
      stored.changes.push_back(
          static_cast<std::uint8_t>(tables[index].frequency[nibble] - last->frequency[nibble]));
    }
  }
  return stored;
}

std::vector<Table> read_tables(wm::Cursor& in, std::size_t classes, entropy::BlockDecoder& blocks) {
  const wm::Bytes map = in.take((classes + 7) / 8);
  const auto is_new = [&](std::size_t index) { return (map[index / 8] >> index % 8 & 1) != 0; };
  std::size_t stored = 0;
  for (std::size_t index = 0; index < classes; ++index) stored += is_new(index) ? 1 : 0;
  std::vector<std::uint8_t> bytes(stored * kStoredFrequencies);
  blocks.decode(in, {}, bytes);
  wm::Cursor changes(bytes);

  std::vector<Table> tables(classes);
  Table table = kEvenTable;
  for (std::size_t index = 0; index < classes; ++index) {
    if (is_new(index)) {
      std::size_t sum = 0;
      for (std::uint8_t& frequency : std::span(table.frequency).first(kStoredFrequencies)) {
        frequency += changes.u8();
        sum += frequency;
      }
      if (sum == 0 || sum >= kSlots) wm::damaged("a table's stored frequencies add up to ", sum);
      table.frequency.back() = static_cast<std::uint8_t>(kSlots - sum);
      table.set_starts();
    }
    tables[index] = table;
  }
  return tables;
}

}  // namespace nibble_rans
