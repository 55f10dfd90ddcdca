// Each window of the sample is priced in four ways, and costs the least of them:
//
//   by its bytes     their frequencies in the window, since such coders renew their tables;
//   by its words     how often each four bytes recur in the sample, as in a small vocabulary;
//   as a copy        whether it is found again at any distance before it, and at what length;
//   as an echo       how much of it recurs, if only in scraps, an item or a row before it, or as
//   far
//                    back as the last copy lay. Such coders name a distance again for next to
//                    nothing.
//
// The whole sample is also priced by its planes: how seldom each byte of a number changes.
#include "pack/forecast.hpp"

#include "pack/copy_finder.hpp"
#include "pack/prices.hpp"

namespace weightmill {

SizeForecast forecast_size(const Stream& chunk, ForecastEffort effort, Arena& scratch) {
  using namespace prices;
  constexpr u64 kMatchCost = 24 * kBitCost;  // A distance and two lengths.
  constexpr u64 kLeastRecord = 64;           // A preamble, and a small table.
  const Bytes bytes = chunk.bytes;
  const u64 windows = std::min(effort.windows, bytes.size() / kWindowBytes);
  if (windows == 0) return {kLeastRecord, kLeastRecord, kLeastRecord};

  // Each window lies somewhere in a part of its own, so that none falls in step with rows.
  const auto start_of = [&, part = bytes.size() / windows / 4](u64 window) {
    const u64 slack = part - kWindowWords;
    return 4 * (window * part + (slack * ((window + 1) * kFibonacci >> 48) >> 16));
  };
  for (u64 window = 0; window < windows; ++window) {
    const u64 start = start_of(window);
    __builtin_prefetch(&bytes[start]);
    __builtin_prefetch(&bytes[start - std::min(start, chunk.row_bytes)]);
  }
  const Arena::Frame frame(scratch);
  Vocabulary vocabulary(windows, scratch);
  for (u64 window = 0; window < windows; ++window) {
    vocabulary.add(bytes.subspan(start_of(window), kWindowBytes));
  }
  const u64 every = effort.windows_per_search;
  CopyFinder copies(chunk, (windows + every - 1) / every, scratch);
  const u64 width = chunk.type.block_bytes;
  const bool has_planes = width > 1 && PlaneChanges::kWidest % width == 0;
  PlaneChanges planes(width);
  u64 least = 0;
  u64 by_bytes = 0;
  u64 by_words = 0;
  u64 by_copies = 0;
  for (u64 window = 0; window < windows; ++window) {
    const Bytes sample = bytes.subspan(start_of(window), kWindowBytes);
    const u64 plain = cost_by_bytes(sample);
    const auto echo = [&](u64 distance) {
      return cost_as_echo(bytes, start_of(window), distance, plain);
    };
    const u64 as_words = vocabulary.cost(sample, plain);
    u64 as_copies = std::min(
        {echo(chunk.type.block_bytes), echo(chunk.row_bytes), echo(copies.last_distance())});
    const u64 length = window % every == every / 2 ? copies.match_after(start_of(window)) : 0;
    if (length != 0) as_copies = std::min(as_copies, kMatchCost * kWindowBytes / length);
    least += std::min(as_words, as_copies);
    by_copies += as_copies;
    by_bytes += plain;
    by_words += as_words;
    if (has_planes) planes.add(sample);
  }
  const auto size_at = [&](u64 total) {
    return kLeastRecord + total / windows * bytes.size() / (8 * kBitCost * kWindowBytes);
  };
  // Each word must be spelt once before it can be named.
  const u64 spelling =
      (by_bytes - by_words) * vocabulary.size() / (windows * kWindowWords) / (8 * kBitCost);
  const auto spelt = [&](u64 total) {
    return std::min(size_at(total) + spelling, size_at(by_bytes));
  };
  const u64 by_planes = has_planes ? size_at(planes.cost(windows)) : UINT64_MAX;
  return {std::min({spelt(least), size_at(by_copies), by_planes}), size_at(by_bytes),
          std::min(spelt(by_words), by_planes)};
}

}  // namespace weightmill
