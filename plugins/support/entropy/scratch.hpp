// Working memory that a plugin object keeps from one chunk to the next.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace entropy {

/// Unlike a vector it never clears or copies, so pages that stay unused cost nothing.
template <class T>
class Scratch {
 public:
  /// Dirty memory on a cache line's boundary. It ends the life of what was taken before.
  std::span<T> take(std::size_t size) {
    std::size_t space = size * sizeof(T) + kLine;
    if (space > space_) {
      memory_ = std::make_unique_for_overwrite<T[]>(space / sizeof(T));
      space_ = space;
    }
    void* start = memory_.get();
    return {static_cast<T*>(std::align(kLine, size * sizeof(T), start, space)), size};
  }

 private:
  static constexpr std::size_t kLine = 64;

  std::unique_ptr<T[]> memory_;
  std::size_t space_ = 0;
};

}  // namespace entropy
