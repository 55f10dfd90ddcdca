// What a window of a chunk would cost coders of several kinds, in integers.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "os/memory.hpp"

namespace weightmill::prices {

inline constexpr u64 kWindowBytes = 256;
inline constexpr u64 kWindowWords = kWindowBytes / 4;
/// Costs are fixed-point, in this many units a bit.
inline constexpr u64 kBitCost = 256;
/// 2^64 over the golden ratio, the multiplier of Fibonacci hashing.
inline constexpr u64 kFibonacci = 0x9E3779B97F4A7C15;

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
inline constexpr auto kCostOfAnother = [] {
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

inline u64 cost_by_bytes(Bytes window) {
  std::array<std::uint8_t, 256> counts{};
  std::int32_t cost = 0;
  for (const std::uint8_t byte : window) cost += kCostOfAnother[counts[byte]++];
  return cost;
}

/// Of the bytes with these counts, by one table.
inline u64 cost_by_counts(std::span<const std::uint32_t> counts, u64 total) {
  u64 cost = total * log2_in(kBitCost, total);
  for (const u64 count : counts) cost -= count > 1 ? count * log2_in(kBitCost, count) : 0;
  return cost;
}

/// Smooth numbers keep their high bytes. A byte that changes takes 6 bits if that is rare, and up
/// to 8 as it grows common.
class PlaneChanges {
 public:
  static constexpr u64 kWidest = 8;

  explicit PlaneChanges(u64 width) : width_(width) {}

  void add(Bytes window) {
    constexpr u64 kLowBits = 0x7F7F7F7F7F7F7F7F;
    u64 sums = 0;  // A count in each byte.
    for (u64 at = kWidest; at < kWindowBytes; at += kWidest) {
      const u64 change = word_at<u64>(window, at) ^ word_at<u64>(window, at - width_);
      sums += ((((change & kLowBits) + kLowBits) | change) & ~kLowBits) >> 7;
    }
    for (std::uint32_t& count : changes_)
      count += static_cast<std::uint8_t>(std::exchange(sums, sums >> 8));
    compared_ += kWindowBytes / kWidest - 1;
  }

  /// Of this many windows.
  [[nodiscard]] u64 cost(u64 windows) const {
    u64 cost = 0;
    for (const std::uint32_t count : changes_) {
      const u64 each = 6 * kBitCost + 2 * kBitCost * count * count / compared_ / compared_;
      const u64 as_runs =
          cost_by_counts(std::array{count, compared_ - count}, compared_) + each * count;
      cost += std::min(as_runs, 8 * kBitCost * compared_);
    }
    return cost * windows * (kWindowBytes / kWidest) / compared_;
  }

 private:
  u64 width_;
  std::array<std::uint32_t, kWidest> changes_{};
  std::uint32_t compared_ = 0;
};

/// The window at `start`, given the bytes that lie `distance` before it.
inline u64 cost_as_echo(Bytes bytes, u64 start, u64 distance, u64 by_bytes) {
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

  [[nodiscard]] u64 size() const { return reached_[0]; }

  /// No word costs more than its share of `by_bytes`.
  [[nodiscard]] u64 cost(Bytes window, u64 by_bytes) {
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
      cost += std::min(most, count <= 2 ? rare : cost_of_common(count));
    }
    return cost;
  }

 private:
  struct Entry {
    std::uint32_t word;
    std::uint32_t count;
  };

  /// Of a word that comes once in `period`. Its distance from the last takes log2(e) bits more than
  /// ideal, which common words share, since one match holds several.
  static u64 cost_of(u64 period) {
    const u64 ideal = log2_in(16, period | 1) * (kBitCost / 16);
    return ideal + std::min(ideal / 5, kBitCost * 144 / 100);
  }

  u64 cost_of_common(u64 count) {
    if (count >= costs_.size()) return cost_of(total_ / (count - 1));
    if (costs_[count] == 0)
      costs_[count] = static_cast<std::uint16_t>(cost_of(total_ / (count - 1)));
    return costs_[count];
  }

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
  std::array<std::uint16_t, 128> costs_{};  // By count, once they are known.
};

}  // namespace weightmill::prices
