#include "pack/stocks.hpp"

#include <algorithm>
#include <bit>

#include "base/limits.hpp"
#include "model/read_hints.hpp"
#include "pack/forecast.hpp"
#include "pack/phrases.hpp"
#include "program/coder_stage.hpp"

namespace weightmill {
namespace {

/// A stock may drift, so it is taken afresh after so many windows.
constexpr u64 kWindowsInSeries = 8;

/// Chunks of one type and rule that are judged together.
struct Series {
  std::vector<const PlannedChunk*> chunks;
  u64 bytes = 0;
  bool shares_stock = false;

  [[nodiscard]] const Span& span() const { return *chunks.front()->span; }

  /// One for each of the stretches that a search for phrases compares.
  [[nodiscard]] std::vector<Range> pieces() const {
    const u64 size = piece_bytes(span());
    std::vector<Range> pieces;
    for (u64 number = 0; number < kPhraseStretches; ++number) {
      const PlannedChunk& chunk = *chunks[number * chunks.size() / kPhraseStretches];
      const u64 offset = chunk.size / size * number / kPhraseStretches * size;
      pieces.push_back({chunk.span->file(), 0, chunk.offset + offset, size});
    }
    return pieces;
  }

  static u64 piece_bytes(const Span& span) {
    return round_up(kLeastForPhrases / kPhraseStretches, span.type.block_bytes);
  }
};

std::vector<Series> series_of(std::span<const PlannedChunk* const> chunks, u64 window) {
  std::vector<Series> all;
  std::map<std::pair<const char*, const Rule*>, std::size_t> latest;  // Type names are interned.
  for (const PlannedChunk* chunk : chunks) {
    if (chunk->size < 2 * Series::piece_bytes(*chunk->span)) continue;
    const auto [known, is_new] = latest.try_emplace({chunk->span->type.name, chunk->span->rule});
    if (is_new || all[known->second].bytes >= kWindowsInSeries * window) {
      known->second = all.size();
      all.emplace_back();
    }
    all[known->second].chunks.push_back(chunk);
    all[known->second].bytes += chunk->size;
  }
  std::erase_if(all, [](const Series& series) { return series.chunks.size() < 2; });
  return all;
}

/// Whether a window's reach would beat both a chunk's reach and the chunks' own rule.
bool shares_stock(const Series& series, u64 window, const Input& input, Workspace& workspace) {
  constexpr u64 kBytesPerByteSaved = 64;
  Arena& scratch = workspace.coder.scratch();
  const Arena::Frame frame(scratch);
  const Bytes sample = input.gather(series.pieces(), workspace);
  const u64 by_bytes = forecast_size({.bytes = sample}, {8, 8}, scratch).by_bytes;
  const u64 each = series.bytes / series.chunks.size();
  const u64 far = size_by_phrases(sample, std::min(series.bytes, window + each), by_bytes, scratch);
  const u64 bar = far + far / kBytesPerByteSaved;
  if (bar >= by_bytes || bar >= size_by_phrases(sample, each, by_bytes, scratch)) return false;

  if (series.span().rule == nullptr) return true;
  const Arena::Frame streams(workspace.coder.streams());
  const ChunkData alone{{nullptr, series.span().type, 0, sample}};
  return bar < record_size(workspace.coder.encode(series.span().rule->steps, alone));
}

/// The first chunks hold the stock. They come in tiers of 1, 2, 4 and so on, and each borrows only
/// from the tiers before its own, which keeps chains short.
void lend_stock(const Series& series, u64 window, const Plan& plan, Stocks& stocks) {
  std::vector<u64> holders;
  u64 held = 0;
  for (std::size_t index = 0; index < series.chunks.size(); ++index) {
    const PlannedChunk* chunk = series.chunks[index];
    const std::size_t count = std::min(holders.size(), std::bit_floor(index + 1) - 1);
    if (count != 0) stocks[chunk].assign(holders.data(), holders.data() + count);
    if (held >= window || holders.size() + 1 == limits::kLoans) continue;
    holders.push_back(chunk - plan.chunks.data());
    held += chunk->size;
  }
}

}  // namespace

Stocks find_stocks(std::span<const PlannedChunk* const> chunks, const Recipe& recipe,
                   const Input& input, const Plan& plan, Run& run) {
  std::vector<Series> all = series_of(chunks, recipe.window);
  ReadHints hints(input);
  for (const Series& series : all) {
    for (const Range& piece : series.pieces()) hints.add(piece.index, piece.offset, piece.size);
  }
  hints.give();
  for_each_index(run, all.size(), input.read_memory() + kMiB, [&](u64 index, Workspace& workspace) {
    all[index].shares_stock = shares_stock(all[index], recipe.window, input, workspace);
  });
  Stocks stocks;
  for (const Series& series : all) {
    if (series.shares_stock) lend_stock(series, recipe.window, plan, stocks);
  }
  return stocks;
}

}  // namespace weightmill
