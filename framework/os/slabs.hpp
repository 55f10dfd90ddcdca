// Memory for buffers whose size is known only once they are filled, which any thread may make, and
// which are let go in about the order of their making. They lie end to end in a few large slabs.
#pragma once

#include <deque>
#include <mutex>

#include "os/memory.hpp"

namespace weightmill {

/// It must outlive its claims. Its slabs are on average at least half full, but for the oldest and
/// the newest of each thread.
class Slabs {
  struct Slab;

 public:
  /// A larger claim gets a slab of its own size.
  static constexpr u64 kSlabBytes = kExactBuffers ? 0 : 8 * kMiB;

  /// Dirty bytes, aligned to 64.
  class Claim {
   public:
    Claim() = default;
    Claim(Slabs& slabs, u64 size);
    Claim(Claim&& other) noexcept { *this = std::move(other); }
    Claim& operator=(Claim&& other) noexcept;
    ~Claim();

    [[nodiscard]] Buffer bytes() const { return bytes_; }
    /// Keeps only the first bytes. Until this is called, once, nobody else can use its slab.
    void settle(u64 size);

   private:
    Slabs* slabs_ = nullptr;
    Slab* slab_ = nullptr;
    Buffer bytes_;
    bool is_settled_ = false;
  };

 private:
  struct Slab {
    Block block;
    u64 used = 0;
    u64 claims = 0;
    bool is_taken = false;  // By a claim that has not settled.
  };

  Slab& find_room(u64 size);

  std::mutex mutex_;  // Guards the slabs, but not their bytes.
  std::deque<Slab> slabs_;
};

}  // namespace weightmill
