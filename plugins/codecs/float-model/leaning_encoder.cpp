#include <algorithm>
#include <cassert>
#include <numeric>
#include <utility>

#include "codecs/float-model/leaning.hpp"
#include "support/entropy/description.hpp"

namespace floats {
namespace {

/// A context above a residual.
constexpr std::size_t kKeys = 1 << 16;
constexpr std::size_t kEscape = 0;
/// Tuned: fewer numbers do not pay for a table of their own.
constexpr std::uint64_t kFewestForTable = 1024;
/// Tuned: twice the ways take 230 bytes more, and decode a quarter faster.
constexpr std::size_t kFewestForMostWays = 1 << 19;

/// Tuned: more groups are worth their time once one number in this many has a strong mean.
constexpr std::size_t kNumbersPerStrongMean = 24;

/// What a key says.
struct Case {
  Case(std::size_t key, const LeaningTables& tables)
      : table(tables.table_of(key >> 8)),
        symbol((key & kMagnitude) < kLeaningSymbols ? key & kMagnitude : kEscape),
        lean(key >> 8 & kLeanBits),
        is_flipped((key & kSign) != 0) {}

  [[nodiscard]] std::size_t index() const { return table << kSymbolWidth | symbol; }
  [[nodiscard]] std::size_t odds() const {
    return odds_index(static_cast<int>(symbol), static_cast<int>(lean));
  }
  /// The rank of its first slot, and how many it has.
  [[nodiscard]] std::pair<unsigned, unsigned> slots(const LeaningTables& tables) const {
    const unsigned both = tables.frequencies[index()];
    const unsigned flipped = flipped_slots(both, tables.odds[odds()]);
    return is_flipped ? std::pair(0U, flipped) : std::pair(flipped, both - flipped);
  }

  std::size_t table;
  std::size_t symbol;
  std::size_t lean;
  bool is_flipped;
};

std::uint64_t sum_of(const entropy::Histogram& counts) {
  return std::accumulate(counts.begin(), counts.end(), std::uint64_t{0});
}

/// A table of half frequencies, each of which fits a byte when doubled.
entropy::Table fit_halves(entropy::Histogram counts, bool has_means) {
  constexpr unsigned kBits = kSlotBits - 1;
  constexpr unsigned kMost = UINT8_MAX / 2;
  // Symbols that earn under half of their two slots become literals.
  const auto rare = static_cast<std::uint32_t>(sum_of(counts) >> kSlotBits);
  for (std::size_t symbol = kEscape + 1; symbol < kLeaningSymbols; ++symbol) {
    if (counts[symbol] <= rare) counts[kEscape] += std::exchange(counts[symbol], 0);
  }
  // Flipped signs escape too. Four slots give them one, unless they are very rare there as well.
  if (has_means) counts[kEscape] = std::max(counts[kEscape], 4 * rare + 1);
  entropy::Table table = entropy::fit_table(counts, kBits);
  assert(table.bits == kBits);

  const std::span halves(table.frequencies.data(), kLeaningSymbols);
  unsigned excess = 0;
  for (std::uint16_t& half : halves)
    excess += half > kMost ? std::exchange(half, kMost) - kMost : 0;
  for (; excess != 0; --excess) {
    const auto worth = [&](const std::uint16_t& half) {
      return half == kMost ? 0
                           : 1 + 2 * std::uint64_t{counts[&half - halves.data()]} / (2 * half + 1);
    };
    ++*std::ranges::max_element(halves, {}, worth);
  }
  return table;
}

/// Sets and describes the frequencies.
void fit_frequencies(std::span<const std::uint32_t> counts, LeaningTables& tables,
                     wm::Builder& out) {
  std::vector<entropy::Histogram> by_table(tables.count());
  for (std::size_t key = 0; key < kKeys; ++key) {
    if (counts[key] == 0) continue;
    const Case seen(key, tables);
    by_table[seen.table][seen.symbol] += counts[key];
  }
  entropy::TableWriter writer(out, kSlotBits - 1);
  for (std::size_t first = 0, end = 1; first < by_table.size(); first = end++) {
    entropy::Histogram& shared = by_table[first];
    for (;
         end < by_table.size() && std::min(sum_of(shared), sum_of(by_table[end])) < kFewestForTable;
         ++end) {
      std::ranges::transform(shared, by_table[end], shared.begin(), std::plus<>());
    }
    const entropy::Table table = fit_halves(shared, tables.has_means);
    writer.write(table, static_cast<std::uint32_t>(end - first), true);
    for (std::size_t at = first << kSymbolWidth; at < end << kSymbolWidth; ++at)
      tables.frequencies[at] = static_cast<std::uint8_t>(2 * table.frequencies[at & kSymbolBits]);
  }
  writer.finish();
}

void fit_odds(std::span<const std::uint32_t> counts, LeaningTables& tables) {
  std::array<std::array<std::uint64_t, 2>, kOddsCount> signs{};
  for (std::size_t key = 0; key < kKeys; ++key) {
    if (counts[key] == 0) continue;
    const Case seen(key, tables);
    signs[seen.odds()][seen.is_flipped ? 1 : 0] += counts[key];
  }
  std::ranges::transform(signs, tables.odds.begin(), [](const std::array<std::uint64_t, 2>& both) {
    const std::uint64_t total = std::max<std::uint64_t>(both[0] + both[1], 1);
    return static_cast<std::uint8_t>(
        std::min<std::uint64_t>((512 * both[1] + total / 2) / total, kEvenOdds));
  });
}

/// The slots of a symbol with one sign.
struct Share {
  std::uint16_t first;  ///< In the list of slots.
  std::uint8_t frequency;
  bool is_literal;
};

/// Returns the list of slots, table by table and symbol by symbol, and fills in the shares of the
/// keys that were counted. The list is empty if a key is left without slots.
std::vector<std::uint16_t> share_slots(std::span<const std::uint32_t> counts,
                                       const LeaningTables& tables, std::span<Share> shares) {
  std::array<unsigned, LeaningTables::Bytes().size()> starts{};
  std::exclusive_scan(tables.frequencies.begin(), tables.frequencies.end(), starts.begin(), 0U);
  std::vector<std::uint16_t> slots(tables.count() << kSlotBits);
  for (std::size_t at = 0; at < slots.size(); ++at) {
    const auto slot = static_cast<std::uint16_t>(at % (1U << kSlotBits));
    const LeaningTables::Owner owner = tables.owner_of(at >> kSlotBits, slot);
    slots[starts[owner.index] + owner.rank] = slot;
  }
  for (std::size_t key = 0; key < kKeys; ++key) {
    if (counts[key] == 0) continue;
    Case seen(key, tables);
    if (seen.slots(tables).second == 0) seen.symbol = kEscape;
    const auto [rank, frequency] = seen.slots(tables);
    if (frequency == 0) return {};
    shares[key] = {static_cast<std::uint16_t>(starts[seen.index()] + rank),
                   static_cast<std::uint8_t>(frequency), seen.symbol == kEscape};
  }
  return slots;
}

}  // namespace

bool encode_leaning(const wm::Call& call, wm::Bytes residuals, const std::uint8_t* contexts,
                    bool has_means, entropy::BlockEncoder& coder, wm::Builder& out) {
  // The first states carry the last residuals.
  std::vector<std::uint32_t> states(residuals.size() < kFewestForMostWays ? kFewestLeaningWays
                                                                          : kMostLeaningWays);
  assert(residuals.size() >= kFewestLeaning && residuals.size() % kGroup == 0);
  const std::size_t count = residuals.size() - 2 * states.size();
  for (std::size_t way = 0; way < states.size(); ++way)
    states[way] = kCarrier | residuals[count + 2 * way + 1] << 8 | residuals[count + 2 * way];

  const auto key_at = [&](std::size_t at) -> std::size_t {
    return contexts[at] << 8 | residuals[at];
  };
  const std::span<std::uint32_t> counts = call.scratch<std::uint32_t>(kKeys);
  std::ranges::fill(counts, 0);
  for (std::size_t at = 0; at < count; ++at) ++counts[key_at(at)];

  LeaningTables tables{.has_means = has_means};
  if (has_means) {
    const std::size_t strong = std::reduce(counts.begin() + kKeys / kMostGroups, counts.end());
    tables.groups = strong > count / kNumbersPerStrongMean ? kMostGroups : 1;
    out.u8(static_cast<std::uint8_t>(tables.groups));
  }
  fit_frequencies(counts, tables, out);
  tables.lay_out();
  tables.odds.fill(kEvenOdds);
  if (has_means) {
    fit_odds(counts, tables);
    out.put(tables.odds);
  }
  const std::span<Share> shares = call.scratch<Share>(kKeys);
  const std::vector<std::uint16_t> slots = share_slots(counts, tables, shares);
  if (slots.empty()) return false;

  // Whether a literal or a word is due is hard to foresee, so each is written and then kept or not.
  const wm::Buffer literals = call.scratch<std::uint8_t>(count);
  std::size_t literal_count = 0;
  for (std::size_t at = 0; at < count; ++at) {
    literals[literal_count] = residuals[at] & kMagnitude;
    literal_count += shares[key_at(at)].is_literal ? 1 : 0;
  }

  const std::size_t last_way = states.size() - 1;
  const std::span<std::uint16_t> words = call.scratch<std::uint16_t>(count);
  std::size_t first_word = count;
  for (std::size_t turn = count; turn-- != 0;) {
    const Share share = shares[key_at(number_at_turn(turn))];
    std::uint32_t state = states[turn & last_way];
    const unsigned is_full = state >> (entropy::kStateBits - kSlotBits) >= share.frequency ? 1 : 0;
    words[first_word - 1] = static_cast<std::uint16_t>(state);
    first_word -= is_full;
    state >>= entropy::kWordBits * is_full;
    states[turn & last_way] =
        state / share.frequency << kSlotBits | slots[share.first + state % share.frequency];
  }

  out.varint(states.size());
  for (const std::uint32_t state : states) out.u32(state);
  std::vector<std::uint8_t> block(entropy::bound(literal_count));
  block.resize(coder.encode(literals.first(literal_count), {}, block, {.symbols_per_way = 256}));
  out.varint(literal_count).put(block).varint(count - first_word);
  out.put(wm::Bytes(reinterpret_cast<const std::uint8_t*>(words.data() + first_word),
                    entropy::kWordBytes * (count - first_word)));
  return true;
}

}  // namespace floats
