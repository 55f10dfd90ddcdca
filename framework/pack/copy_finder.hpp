// Seeks a few places of a chunk anywhere before them.
#pragma once

#include "pack/prices.hpp"
#include "program/program.hpp"

namespace weightmill::prices {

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

}  // namespace weightmill::prices
