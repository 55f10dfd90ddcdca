// An archive as it lies: its index, and its records still encoded.
#pragma once

#include "archive/index.hpp"
#include "executor/job.hpp"
#include "loader/plugin.hpp"
#include "storage/byte_source.hpp"

namespace weightmill {

/// Any number of threads may load at once.
class Container {
 public:
  virtual ~Container() = default;

  /// A pipe must be told of each chunk that is no copy, in order, before it is located.
  virtual void expect(u64 /*file*/, u64 /*offset*/) const {}
  [[nodiscard]] virtual Chunk locate(u64 file, u64 offset) const {
    return index.locate(file, offset);
  }
  /// The first `size` bytes of a chunk's record. A pipe gives each record only once.
  virtual Bytes load(const Chunk& chunk, u64 size, Arena& arena) const = 0;
  /// A stream of a foreign chunk.
  virtual Bytes load(wm_extent stream, Arena& arena) const = 0;
  /// As for a source, of the record of any chunk that starts here.
  virtual void let_go(u64 /*file*/, u64 /*offset*/) const {}
  /// A pipe knows it only after finish().
  [[nodiscard]] virtual std::optional<Digest> digest(u64 file) const { return index.digest(file); }

  /// Fails if reads so far may have mixed two versions of the source.
  virtual void require_unchanged() const {}
  /// After the last read: fails unless the source was whole, and is still there.
  virtual void finish() const = 0;
  /// What its records are read from, if each read may cost a round trip.
  [[nodiscard]] virtual const Source* remote_source() const { return nullptr; }
  [[nodiscard]] virtual bool is_pipe() const { return false; }
  /// Of a pipe, the bytes so far.
  [[nodiscard]] virtual u64 size() const = 0;

  ArchiveIndex index;
};

/// Reads the index of an archive. `mode` is a WM_OPEN_ value.
std::unique_ptr<Container> open_container(const std::string& name, const Plugin& reader,
                                          SharedSource source, unsigned mode, Notes& notes);

/// Reads an archive as it arrives. Its files must then be read once, whole and in order. Setting
/// `stop` must make `source` give up.
std::unique_ptr<Container> open_piped_container(const std::string& name, const Plugin& reader,
                                                ByteSource source,
                                                std::shared_ptr<std::atomic<bool>> stop, Job& job);

}  // namespace weightmill
