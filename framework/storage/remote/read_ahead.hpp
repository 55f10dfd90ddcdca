// Reads remote files in few requests, several at once, ahead of their readers.
//
// Bytes are fetched in *pieces*, a request each. What to fetch early is known in two ways. A reader
// may say what it *expects* to read, and then nothing else is fetched. Otherwise reads that follow
// one another form a *trail*, and the longer it is, the further it is taken to go on.
#pragma once

#include "os/fork.hpp"
#include "storage/byte_source.hpp"

namespace weightmill {

/// How much of a file's start comes with opening it, and of its end with the first read there.
/// Formats keep their headers and indexes in those places.
inline constexpr u64 kEdgeBytes = 128 * kKiB;

class Fetchable {
 public:
  virtual ~Fetchable() = default;
  [[nodiscard]] virtual u64 size() const = 0;
  /// Makes any request that must come before the first fetch. It may call keep_head().
  virtual void open() const = 0;
  /// One request. Calls overlap.
  virtual void fetch(u64 offset, Buffer into) const = 0;
};

/// Any thread may use it. A forked child starts with nothing cached.
class ReadAhead {
 public:
  ReadAhead(unsigned connections, u64 memory, unsigned readers)
      : connections_(connections), memory_(memory), readers_(readers) {}

  /// Caches the start of a file.
  void keep_head(const Fetchable& file, Bytes bytes) const;
  /// Opens it when a connection is free. A failure is left for its reader to meet.
  void open_early(const Fetchable& file) const;
  void expect(const Fetchable& file, std::span<const wm_extent> extents) const;
  void read(const Fetchable& file, u64 offset, Buffer into) const;
  /// Stops the file's requests and waits for them. It must come before the file is destroyed.
  void forget(const Fetchable& file) const;

 private:
  class Cache;
  /// The fetching threads share the cache, so that nobody has to wait for them to end.
  struct Holder {
    std::once_flag once;
    std::shared_ptr<Cache> cache;
  };

  [[nodiscard]] Cache& cache() const;

  unsigned connections_;
  u64 memory_;
  unsigned readers_;
  PerProcess<Holder> holder_;
};

}  // namespace weightmill
