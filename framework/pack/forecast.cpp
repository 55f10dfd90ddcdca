// Each window of the sample is priced in four ways, and costs the least of them:
//
//   by its bytes     their frequencies in the window, since such coders renew their tables;
//   by its words     how often each four bytes recur in the sample, as in a small vocabulary;
//   as a copy        whether it is found again at any distance before it, and at what length;
//   as an echo       how much of it recurs, if only in scraps, a row before it or as far back as
//   the
//                    last copy lay. Such coders name a distance again for next to nothing.
#include "pack/forecast.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace weightmill {
namespace {

constexpr u64 kWindowBytes = 256;
constexpr u64 kWindowWords = kWindowBytes / 4;
/// Costs are fixed-point, in this many units a bit.
constexpr u64 kBitCost = 256;
/// 2^64 over the golden ratio, the multiplier of Fibonacci hashing.
constexpr u64 kFibonacci = 0x9E3779B97F4A7C15;

/// log2 by repeated squaring, in units of `one`.
constexpr u64 log2_in(u64 one, u64 value) {
  const u64 whole = std::bit_width(value) - 1;
  u64 result = whole * one;
  u64 mantissa = value << (63 - whole) >> 33;  // 1.0 is 2^30.
  for (u64 digit = one / 2; digit != 0; digit /= 2) {
    mantissa = mantissa * mantissa >> 30;
    result += (mantissa >> 31) * digit;
    mantissa >>= mantissa >> 31;
  }
  return result;
}

template <class Item>
std::span<Item> zeroed(Arena& scratch, u64 count) {
  const Buffer bytes = scratch.allocate(count * sizeof(Item));
  std::ranges::fill(bytes, 0);
  return {reinterpret_cast<Item*>(bytes.data()), count};
}

template <class Word>
Word word_at(Bytes bytes, u64 place) {
  Word word = 0;
  std::memcpy(&word, &bytes[place], sizeof word);
  return word;
}

/// What a window costs more when a byte that it has had so many times comes once again. The sum
/// is an ideal code for these counts, plus what so small a sample hides: 0.72 bits for each
/// distinct byte (Miller and Madow), and 1 for each that comes once, which makes noise come out at
/// 8 bits.
constexpr auto kCostOfAnother = [] {
  constexpr u64 kFine = 256;
  const auto cost_of_all = [](u64 count) -> u64 {
    if (count == 0) return 0;
    const u64 each = log2_in(kFine * kBitCost, kWindowBytes) - log2_in(kFine * kBitCost, count);
    return count * each / kFine + kBitCost * 72 / 100 + (count == 1 ? kBitCost : 0);
  };
  std::array<std::int32_t, kWindowBytes> costs{};
  for (u64 had = 0; had < costs.size(); ++had) {
    costs[had] = static_cast<std::int32_t>(cost_of_all(had + 1) - cost_of_all(had));
  }
  return costs;
}();

u64 cost_by_bytes(Bytes window) {
  std::array<std::uint8_t, 256> counts{};
  std::int32_t cost = 0;
  for (const std::uint8_t byte : window) cost += kCostOfAnother[counts[byte]++];
  return cost;
}

/// The window at `start`, given the bytes that lie `distance` before it.
u64 cost_as_echo(Bytes bytes, u64 start, u64 distance, u64 by_bytes) {
  constexpr u64 kShortestScrap = 4;
  constexpr u64 kScrapCost = 8 * kBitCost;  // Two small lengths.
  if (distance == 0 || distance > start) return by_bytes;
  bool has_scrap = false;
  for (u64 at = start; at < start + kWindowBytes; at += 4) {
    has_scrap |= word_at<std::uint32_t>(bytes, at) == word_at<std::uint32_t>(bytes, at - distance);
  }
  if (!has_scrap) return by_bytes;
  u64 scraps = 0;
  u64 left = kWindowBytes;
  for (u64 at = start, run = 0; at < start + kWindowBytes; ++at) {
    run = bytes[at] == bytes[at - distance] ? run + 1 : 0;
    scraps += run == kShortestScrap ? 1 : 0;
    left -= run == kShortestScrap ? run : run > kShortestScrap ? 1 : 0;
  }
  return by_bytes * left / kWindowBytes + scraps * kScrapCost;
}

/// Counts the words of all windows, and then prices each by its frequency.
class Vocabulary {
 public:
  Vocabulary(u64 windows, Arena& scratch)
      : entries_(zeroed<Entry>(scratch, std::bit_ceil(4 * windows * kWindowWords))),
        shift_(64 - std::countr_zero(entries_.size())) {}

  void add(Bytes window) {
    for (u64 place = 0; place < kWindowBytes; place += 4) {
      const auto word = word_at<std::uint32_t>(window, place);
      Entry& entry = entry_of(word);
      entry.word = word;
      ++reached_[std::min<u64>(entry.count++, reached_.size() - 1)];
    }
    total_ += kWindowWords;
  }

  /// No word costs more than its share of `by_bytes`.
  [[nodiscard]] u64 cost(Bytes window, u64 by_bytes) const {
    constexpr u64 kFewestRecurring = 8;  // Fewer may be chance.
    if (reached_[1] < kFewestRecurring) return by_bytes;
    // A rare word is as likely as Good and Turing have it: words seen twice stand for the unseen.
    const u64 once = reached_[0] - reached_[1];
    const u64 twice = reached_[1] - reached_[2];
    const u64 most = by_bytes / kWindowWords;
    const u64 rare = twice < kFewestRecurring ? most : cost_of(total_ * once / (2 * twice));
    u64 cost = 0;
    for (u64 place = 0; place < kWindowBytes; place += 4) {
      const u64 count = entry_of(word_at<std::uint32_t>(window, place)).count;
      cost += std::min(most, count <= 2 ? rare : cost_of(total_ / (count - 1)));
    }
    return cost;
  }

 private:
  struct Entry {
    std::uint32_t word;
    std::uint32_t count;
  };

  /// Of a word that comes once in `period`. Naming a distance takes an eighth more than ideal.
  static u64 cost_of(u64 period) { return log2_in(16, period | 1) * (kBitCost / 16) * 9 / 8; }

  [[nodiscard]] Entry& entry_of(std::uint32_t word) const {
    u64 slot = word * kFibonacci >> shift_;
    while (entries_[slot].count != 0 && entries_[slot].word != word) {
      slot = (slot + 1) & (entries_.size() - 1);
    }
    return entries_[slot];
  }

  std::span<Entry> entries_;
  int shift_;
  u64 total_ = 0;
  std::array<u64, 4> reached_{};  // How many words have come at least once, twice and three times.
};

/// Every so many items is an *anchor*, and as many items in a row are looked up among those. So a
/// stretch that is a copy meets its source at any distance, in time that follows the square root of
/// the chunk's size.
class CopyFinder {
 public:
  CopyFinder(const Stream& chunk, u64 windows, Arena& scratch)
      : bytes_(chunk.bytes),
        item_(chunk.type.block_bytes),
        stride_(items_between_anchors(bytes_.size() / item_, windows) * item_),
        slots_(zeroed<std::uint32_t>(scratch, std::bit_ceil(2 * bytes_.size() / stride_ + 2))),
        shift_(64 - kTagBits - std::countr_zero(slots_.size())) {}

  /// The length of a match that starts soon after `start`, or 0. Calls must go forwards.
  u64 match_after(u64 start) {
    start = start / item_ * item_;
    const u64 end = std::min(start + stride_, bytes_.size() - kKeyBytes);
    add_anchors_before(start);
    const u64 next_anchor = anchors_ * stride_;
    for (u64 place = start; place < end; place += item_) {
      const u64 hash = hash_at(place);
      const u64 slot = slots_[hash >> kTagBits];
      if (((slot ^ hash) & kTagMask) == 0) {
        const u64 source = (slot >> kTagBits) * stride_;
        const u64 length = source < place ? match_length(source, place) : 0;
        if (length >= kKeyBytes) {
          last_distance_ = place - source;
          return length;
        }
      }
      if (place == next_anchor) add_anchors_before(place + 1);
    }
    return 0;
  }

  /// Of the latest match, or 0.
  [[nodiscard]] u64 last_distance() const { return last_distance_; }

 private:
  static constexpr u64 kKeyBytes = 8;
  /// A slot holds an anchor's number above a tag, which spares a look at the far bytes.
  static constexpr int kTagBits = 16;
  static constexpr u64 kTagMask = (1 << kTagBits) - 1;

  /// Anchors miss the cache, so they are a quarter as many as the look-ups. It is odd, so as not to
  /// fall in step with rows.
  static u64 items_between_anchors(u64 items, u64 windows) {
    return std::max(u64{2} << std::bit_width(items / windows) / 2, (items >> 15) + 1) | 1;
  }

  [[nodiscard]] u64 hash_at(u64 place) const {
    return word_at<u64>(bytes_, place) * kFibonacci >> shift_;
  }

  void add_anchors_before(u64 end) {
    constexpr u64 kAhead = 16;
    for (u64 anchor = anchors_; anchor * stride_ < end; anchors_ = ++anchor) {
      __builtin_prefetch(&bytes_[std::min((anchor + kAhead) * stride_, end)]);
      const u64 hash = hash_at(anchor * stride_);
      slots_[hash >> kTagBits] = static_cast<std::uint32_t>(anchor << kTagBits | (hash & kTagMask));
    }
  }

  [[nodiscard]] u64 match_length(u64 source, u64 place) const {
    u64 after = 0;
    u64 before = 0;
    const u64 room = std::min(kWindowBytes, bytes_.size() - place);
    while (after < room && bytes_[source + after] == bytes_[place + after]) ++after;
    while (before < std::min(kWindowBytes, source) &&
           bytes_[source - before - 1] == bytes_[place - before - 1]) {
      ++before;
    }
    return before + after;
  }

  Bytes bytes_;
  u64 item_;
  u64 stride_;
  std::span<std::uint32_t> slots_;
  int shift_;
  u64 anchors_ = 0;
  u64 last_distance_ = 0;
};

}  // namespace

SizeForecast forecast_size(const Stream& chunk, ForecastEffort effort, Arena& scratch) {
  constexpr u64 kMatchCost = 24 * kBitCost;  // A distance and two lengths.
  constexpr u64 kLeastRecord = 64;           // A preamble, and a small table.
  const Bytes bytes = chunk.bytes;
  const u64 windows = std::min(effort.windows, bytes.size() / kWindowBytes);
  if (windows == 0) return {kLeastRecord, kLeastRecord};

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
  u64 least = 0;
  u64 by_bytes = 0;
  for (u64 window = 0; window < windows; ++window) {
    const Bytes sample = bytes.subspan(start_of(window), kWindowBytes);
    const u64 plain = cost_by_bytes(sample);
    const auto echo = [&](u64 distance) {
      return cost_as_echo(bytes, start_of(window), distance, plain);
    };
    const u64 cost = std::min(
        {vocabulary.cost(sample, plain), echo(chunk.row_bytes), echo(copies.last_distance())});
    const u64 length = window % every == every / 2 ? copies.match_after(start_of(window)) : 0;
    least += length != 0 ? std::min(cost, kMatchCost * kWindowBytes / length) : cost;
    by_bytes += plain;
  }
  const auto size_at = [&](u64 total) {
    return kLeastRecord + total / windows * bytes.size() / (8 * kBitCost * kWindowBytes);
  };
  return {size_at(least), size_at(by_bytes)};
}

}  // namespace weightmill
