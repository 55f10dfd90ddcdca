// A chunk's checksum, taken piece by piece while a step has those pieces in cache.
#pragma once

#include "base/hash.hpp"

namespace weightmill {

class ChunkChecksum {
 public:
  void start(Bytes chunk) {
    chunk_ = chunk;
    taken_ = 0;
  }

  /// A step is done with the first `size` bytes of `stream`, which counts only if it is the chunk.
  void reach(Bytes stream, u64 size) {
    if (stream.data() != chunk_.data() || stream.size() != chunk_.size()) return;
    if (size <= taken_ || size > chunk_.size()) return;
    if (taken_ == 0) running_.reset();
    running_.update(chunk_.first(size).subspan(taken_));
    taken_ = size;
  }

  u64 finish() {
    const Bytes chunk = std::exchange(chunk_, {});
    if (taken_ == 0) return xxh3(chunk);
    running_.update(chunk.subspan(taken_));
    return running_.value();
  }

 private:
  RunningXxh3 running_;
  Bytes chunk_;
  u64 taken_ = 0;
};

}  // namespace weightmill
