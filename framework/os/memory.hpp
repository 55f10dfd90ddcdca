// Buffers that are reused from chunk to chunk.
#pragma once

#include <memory>
#include <vector>

#include "base/common.hpp"

namespace weightmill {

// Under AddressSanitizer every buffer is an exact allocation of its own, so that overruns show.
#if defined(__SANITIZE_ADDRESS__)
inline constexpr bool kExactBuffers = true;
#elif defined(__has_feature)
inline constexpr bool kExactBuffers = __has_feature(address_sanitizer);
#else
inline constexpr bool kExactBuffers = false;
#endif

/// Of every buffer here.
inline constexpr u64 kAlignment = 64;

constexpr u64 round_up(u64 size, u64 unit) { return (size + unit - 1) / unit * unit; }

/// Dirty bytes, aligned to 64, and from 256 KiB on to 4 KiB. Capacity only grows.
class Block {
 public:
  /// Sets the size. The contents are lost.
  Buffer resize(u64 size);
  [[nodiscard]] Buffer bytes() const { return {data_.get(), size_}; }

 private:
  struct Release {
    u64 capacity;
    void operator()(std::uint8_t* data) const;
  };

  std::unique_ptr<std::uint8_t, Release> data_{nullptr, Release{0}};
  u64 size_ = 0;
};

/// Memory handed out and taken back in stack order.
class Arena {
 public:
  /// Takes back, when it ends, all that was allocated during its life.
  class Frame {
   public:
    explicit Frame(Arena& arena) : arena_(arena), depth_(arena.depth()) {}
    Frame(const Frame&) = delete;
    Frame& operator=(const Frame&) = delete;
    ~Frame() { arena_.rewind(depth_); }

   private:
    Arena& arena_;
    std::size_t depth_;
  };

  /// Dirty and aligned to 64. The data is never null.
  Buffer allocate(u64 size);
  [[nodiscard]] std::size_t depth() const { return live_.size(); }
  void rewind(std::size_t depth);
  /// Whether `bytes` lie within one live allocation.
  [[nodiscard]] bool holds(Bytes bytes) const;
  /// The most that was ever allocated at once.
  [[nodiscard]] u64 peak() const { return peak_; }

 private:
  struct Allocation {
    Buffer bytes;
    Block overflow;  // Empty when the bytes lie in main_.
  };

  Block main_;  // Grows to the peak whenever the arena is empty.
  std::vector<Allocation> live_;
  u64 used_ = 0;
  u64 peak_ = 0;
};

/// Whether `inner` lies within `outer`.
bool contains(Bytes outer, Bytes inner);
bool same_bytes(Bytes a, Bytes b);

}  // namespace weightmill
