#include <algorithm>
#include <bit>
#include <cassert>
#include <functional>

#include "support/entropy/description.hpp"
#include "support/entropy/entropy.hpp"

namespace entropy {
namespace {

/// Samples are runs of this many symbols. It is prime, so that they do not fall in step with rows.
constexpr std::size_t kSampleRun = 251;
/// Histograms that count by turns, so that a run of one symbol does not wait on one counter.
constexpr std::size_t kBanks = 4;
/// A coded block has ten bytes besides its table and words, so fewer symbols hardly gain.
constexpr std::size_t kFewestCoded = 16;
/// Tuned: coding has to save a 256th of each byte to be worth its time.
constexpr std::uint64_t kLeastSaving = 8 * kBit / 256;

/// The finest precision loses least, but its decoding table takes 16 KiB for each context and has
/// to be filled. Both limits are tuned: they trade size against the cache and that time.
unsigned precision_for(std::size_t symbols, std::size_t tables, const Options& options) {
  constexpr std::size_t kMostFineTables = 4;
  constexpr std::size_t kFewestSymbolsPerTable = std::size_t{1} << kMaxPrecision;
  if (options.precision != 0) return options.precision;
  if (symbols < kFewestSymbolsPerTable * tables) return kMinPrecision;
  return tables <= kMostFineTables ? kMaxPrecision : kMaxPrecision - 1;
}

std::size_t ways_for(std::size_t symbols, const Options& options) {
  if (symbols >= options.symbols_for_max_ways) return kMaxWays;
  std::size_t ways = kManyWays;
  while (ways > 1 && ways * options.symbols_per_way > symbols) ways /= 4;
  return ways;
}

Histogram sum_of(const Histogram& a, const Histogram& b) {
  Histogram sum;
  std::ranges::transform(a, b, sum.begin(), std::plus<>());
  return sum;
}

std::uint64_t total_of(const Histogram& counts) {
  std::uint64_t total = 0;
  for (const std::uint32_t count : counts) total += count;
  return total;
}

/// `counts` has kBanks histograms for each context.
void count_run(wm::Bytes symbols, const std::uint8_t* contexts, Histogram* counts) {
  std::size_t at = 0;
  if (contexts == nullptr) {
    for (; at + kBanks <= symbols.size(); at += kBanks) {
#pragma GCC unroll 4
      for (std::size_t bank = 0; bank < kBanks; ++bank) ++counts[bank][symbols[at + bank]];
    }
    for (; at < symbols.size(); ++at) ++counts[0][symbols[at]];
  } else {
#pragma GCC unroll 4
    for (; at < symbols.size(); ++at) ++counts[kBanks * contexts[at] + at % kBanks][symbols[at]];
  }
}

std::uint8_t highest(wm::Bytes bytes) {
  std::uint8_t most = 0;
  for (const std::uint8_t byte : bytes) most = std::max(most, byte);
  return most;
}

/// Gives `escape` the counts of the symbols that have a share of at most 2^-rarity.
void fold_rare_symbols(Histogram& counts, std::uint8_t escape, unsigned rarity) {
  const std::uint64_t rare = total_of(counts) >> rarity;
  std::uint32_t folded = 0;
  for (std::uint32_t& count : counts) {
    if (count > rare) continue;
    folded += count;
    count = 0;
  }
  counts[escape] += folded;
}

/// Adds an encoding table. Symbols without slots borrow those of `escape`, unless it is negative.
void append_entries(const Table& table, unsigned precision, int escape,
                    std::vector<std::uint32_t>& entries) {
  const std::size_t first = entries.size();
  entries.resize(first + 256);
  const std::span<std::uint32_t> added = std::span(entries).subspan(first);
  std::uint32_t start = 0;
  for (unsigned symbol = 0; symbol < 256; ++symbol) {
    const std::uint32_t frequency = table.frequencies[symbol] << (precision - table.bits);
    if (frequency != 0) added[symbol] = make_entry((1U << precision) - frequency, start, 0);
    start += frequency;
  }
  assert(start == 1U << precision);
  if (escape < 0) return;
  added[escape] |= kEscapeTag;
  for (unsigned symbol = 0; symbol < 256; ++symbol) {
    if (table.frequencies[symbol] == 0) added[symbol] = added[escape];
  }
}

std::size_t write_block(std::initializer_list<wm::Bytes> pieces, wm::Buffer out) {
  std::size_t size = 0;
  for (const wm::Bytes piece : pieces) {
    wm::copy(piece, out.subspan(size));
    size += piece.size();
  }
  return size;
}

std::size_t write_plain(BlockKind kind, wm::Bytes bytes, wm::Buffer out) {
  return write_block({std::array{static_cast<std::uint8_t>(kind)}, bytes}, out);
}

}  // namespace

/// Returns whether it left symbols out.
bool BlockEncoder::count(wm::Bytes symbols, wm::Bytes contexts, std::size_t sample) {
  const std::size_t context_count = highest(contexts) + 1;
  const std::size_t stride = sample == 0 ? 1 : std::max<std::size_t>(symbols.size() / sample, 1);
  const std::size_t run = stride == 1 ? symbols.size() : kSampleRun;
  counts_.assign(kBanks * context_count, Histogram{});
  for (std::size_t at = 0; at < symbols.size(); at += run * stride) {
    count_run(symbols.subspan(at, std::min(run, symbols.size() - at)),
              contexts.empty() ? nullptr : &contexts[at], counts_.data());
  }
  for (std::size_t context = 0; context < context_count; ++context) {
    const Histogram* banks = &counts_[kBanks * context];
    counts_[context] = sum_of(sum_of(banks[0], banks[1]), sum_of(banks[2], banks[3]));
  }
  counts_.resize(context_count);
  return stride != 1;
}

/// Joins each context to the one before it, unless a table of its own pays for itself.
void BlockEncoder::share_tables() {
  shares_.assign(1, 1);
  std::uint64_t open_cost = cost_with_table(counts_[0]);
  for (std::size_t context = 1; context < counts_.size(); ++context) {
    Histogram& open = counts_[shares_.size() - 1];
    const Histogram joined = sum_of(open, counts_[context]);
    const std::uint64_t own_cost = cost_with_table(counts_[context]);
    const std::uint64_t joined_cost = cost_with_table(joined);
    if (joined_cost <= open_cost + own_cost) {
      open = joined;
      open_cost = joined_cost;
      ++shares_.back();
    } else {
      counts_[shares_.size()] = counts_[context];
      open_cost = own_cost;
      shares_.push_back(1);
    }
  }
  counts_.resize(shares_.size());
}

bool BlockEncoder::is_worth_coding() const {
  std::uint64_t cost = 0;
  std::uint64_t counted = 0;
  for (const Histogram& counts : counts_) {
    cost += cost_with_table(counts);
    counted += total_of(counts);
  }
  return cost < counted * (8 * kBit - kLeastSaving);
}

/// Fits the tables, adds the escape and their description to `fields_`, and fills `entries_`.
void BlockEncoder::write_tables(unsigned precision, bool sampled) {
  Histogram overall{};
  for (const Histogram& counts : counts_) overall = sum_of(overall, counts);
  // The escape pays for a literal each time that it stands for itself, so it has to be rare.
  const auto escape =
      static_cast<std::uint8_t>(std::ranges::min_element(overall) - overall.begin());
  const bool escapes = overall[escape] <= total_of(overall) >> precision;
  fields_.u8(escape);

  TableWriter writer(fields_, precision);
  entries_.clear();
  for (std::size_t index = 0; index < counts_.size(); ++index) {
    Histogram& counts = counts_[index];
    // Symbols that earn half a slot or less become literals, or a quarter if the counts are a
    // sample, since literals are then stored and cost more. Both are tuned: slots wasted against
    // literals.
    if (escapes) fold_rare_symbols(counts, escape, precision + (sampled ? 2 : 1));
    // Any symbol may lie outside a sample.
    for (unsigned symbol = 0; sampled && symbol < 256; ++symbol) {
      if (!escapes || symbol == escape) counts[symbol] = std::max(counts[symbol], 1U);
    }
    const Table table = fit_table(counts, precision);
    // A search for the shortest description gains less than a byte on a lone table.
    writer.write(table, shares_[index], !sampled && counts_.size() > 1);
    for (unsigned share = 0; share < shares_[index]; ++share) {
      append_entries(table, precision, escapes ? escape : -1, entries_);
    }
  }
  writer.finish();
}

void BlockEncoder::write_literals(wm::Bytes literals, bool sampled) {
  fields_.varint(literals.size());
  if (literals.empty()) return;
  if (sampled || is_inner_) {
    fields_.u8(static_cast<std::uint8_t>(BlockKind::kStored)).put(literals);
    return;
  }
  if (!inner_) inner_ = std::make_unique<BlockEncoder>();
  inner_->is_inner_ = true;
  std::vector<std::uint8_t> block(bound(literals.size()));
  fields_.put(wm::Bytes(block).first(inner_->encode(literals, {}, block)));
}

/// Adds the states, the literals and the number of words to `fields_`, and returns the words.
wm::Bytes BlockEncoder::write_symbols(const Tables& tables, wm::Bytes symbols, wm::Bytes contexts,
                                      std::size_t ways, bool sampled) {
  alignas(64) std::array<std::uint32_t, kMaxWays> states;
  states.fill(kLowestState);
  const Outputs ends{std::to_address(words_.take(kWordBytes * symbols.size() + kWordSlack).end()),
                     std::to_address(literals_.take(symbols.size() + 1).end())};
  const Outputs starts = encode_symbols(tables, std::span(states).first(ways), symbols,
                                        tables.last_context == 0 ? nullptr : contexts.data(), ends);
  const wm::Bytes words(starts.words, ends.words);
  assert(words.size() <= kWordBytes * symbols.size());
  for (std::size_t way = 0; way < ways; ++way) fields_.u32(states[way]);
  write_literals({starts.literals, ends.literals}, sampled);
  fields_.varint(words.size() / kWordBytes);
  return words;
}

std::size_t BlockEncoder::encode(wm::Bytes symbols, wm::Bytes contexts, wm::Buffer out,
                                 const Options& options) {
  const std::size_t size = symbols.size();
  const bool fits = (contexts.empty() || contexts.size() == size) && out.size() >= bound(size) &&
                    size <= UINT32_MAX;
  const bool known = options.precision == 0 ||
                     (options.precision >= kMinPrecision && options.precision <= kMaxPrecision);
  if (!fits || !known) wm::fail(WM_FAULT, "the entropy coder was called with wrong sizes");
  if (size > 1 && std::ranges::equal(symbols.first(size - 1), symbols.subspan(1))) {
    return write_plain(BlockKind::kRepeated, symbols.first(1), out);
  }
  if (size < kFewestCoded) return write_plain(BlockKind::kStored, symbols, out);

  const bool sampled = count(symbols, contexts, options.sample);
  auto last_context = static_cast<std::uint8_t>(counts_.size() - 1);
  share_tables();
  // Higher contexts use the last table anyway.
  last_context = static_cast<std::uint8_t>(last_context + 1 - shares_.back());
  shares_.back() = 1;

  if (!is_worth_coding()) return write_plain(BlockKind::kStored, symbols, out);

  const unsigned precision = precision_for(size, last_context + 1, options);
  const std::size_t ways = ways_for(size, options);
  fields_.clear();
  fields_.u8(static_cast<std::uint8_t>(BlockKind::kCoded));
  fields_.u8(static_cast<std::uint8_t>(precision << kPrecisionShift | std::countr_zero(ways)))
      .u8(last_context);
  write_tables(precision, sampled);
  assert(entries_.size() == std::size_t{256} * (last_context + 1));
  const wm::Bytes words =
      write_symbols({entries_.data(), precision, last_context}, symbols, contexts, ways, sampled);
  if (fields_.size() + words.size() > size) return write_plain(BlockKind::kStored, symbols, out);
  return write_block({fields_.bytes(), words}, out);
}

}  // namespace entropy
