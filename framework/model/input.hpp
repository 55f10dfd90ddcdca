// An opened input: its catalog, and where each file's bytes are.
#pragma once

#include "archive/archive.hpp"

namespace weightmill {

class BaseModel;

/// A file that lies by itself, or else one in an archive.
struct Origin {
  SharedSource source = {};
  std::shared_ptr<const Archive> archive = {};
  u64 file = 0;  ///< Its number in the archive.

  [[nodiscard]] bool is_archive() const { return archive != nullptr; }
  /// Of the file or its archive, as the user knows it.
  [[nodiscard]] const std::string& name() const {
    return archive ? archive->name() : source->name();
  }
  /// The file or its archive, if each read of that may cost a round trip.
  [[nodiscard]] const Source* remote_source() const {
    if (archive) return archive->container().remote_source();
    return source->is_remote() ? source.get() : nullptr;
  }
  /// Whether an archive lists its tensors.
  [[nodiscard]] bool is_described() const {
    return archive && archive->container().index.is_described();
  }
  /// Whether it is in an archive without chunk checksums, where only the digests show damage.
  [[nodiscard]] bool relies_on_digests() const {
    return archive && !archive->container().index.foreign().empty();
  }
};

/// What opening met, whichever of the files are used afterwards.
struct Provenance {
  struct Folder {
    Place place;
    std::string prefix;  ///< Of its files' paths.
  };

  SourceSet opened;
  std::vector<Folder> folders;
  std::map<std::string, Place> named;  ///< The plain files that are in none of those.
  u64 linked_files = 0;                ///< Those of the folders that are reached through links.
  std::vector<Place> excluded;
  u64 excluded_in_archives = 0;
  std::set<std::string> unbundled_readers;  ///< Those that described a file.
};

class Input {
 public:
  void read(u64 file, u64 offset, Buffer into, Workspace& workspace) const;
  /// Reads them end to end into the workspace's scratch memory.
  Bytes gather(std::span<const Range> ranges, Workspace& workspace) const;
  /// A hint: a run that has been read will not be again, so the system need not cache it.
  void let_go(const Range& run) const;
  /// How many bytes from `offset` on, within the file, are best read together.
  [[nodiscard]] u64 run_length(u64 file, u64 offset) const;
  /// The most that run_length() gives.
  [[nodiscard]] u64 largest_run() const;
  /// The memory that read() takes in each workspace.
  [[nodiscard]] u64 read_memory() const;
  /// The part of that which is for following references.
  [[nodiscard]] u64 nesting_memory() const;
  /// The most references that reading these bytes follows, one behind another.
  [[nodiscard]] u64 depth_of(const Range& range) const;
  [[nodiscard]] std::optional<Digest> expected_digest(u64 file) const;
  /// Fails if reads of a file so far may have given the bytes of another version of it.
  void require_unchanged(u64 file) const;
  /// After the last read: fails unless the sources were whole and did not change.
  void finish() const;

  [[nodiscard]] bool has_pipe() const;
  /// Whether an archive borrows from a base. A pipe tells only after finish().
  [[nodiscard]] bool needs_base() const;
  /// The size of the input as it lies: an archive counts at its own size, and a file once,
  /// however many links lead to it.
  [[nodiscard]] u64 stored_bytes() const;
  /// A file's name for messages.
  [[nodiscard]] std::string show(u64 file) const;
  [[nodiscard]] Input subset(const std::vector<bool>& keep) const;
  /// Its base and all that stand behind that, each once.
  [[nodiscard]] std::vector<const BaseModel*> all_bases() const;
  /// The files that no output may replace: its own and those of all its bases.
  [[nodiscard]] std::vector<const SourceSet*> protected_files() const;

  Catalog catalog;
  std::vector<Origin> origins;  ///< One for each file.
  std::vector<std::shared_ptr<Archive>> archives;
  std::shared_ptr<Provenance> provenance = std::make_shared<Provenance>();
  std::shared_ptr<const ChunkCache> cache = {};
  std::shared_ptr<const BaseModel> base = {};
  /// Of an input that is a base: what its archives need in turn.
  std::vector<std::shared_ptr<const BaseModel>> further_bases = {};
  Names unreadable = {};  ///< Why a salvage went without some archives.
  Names rivalries = {};   ///< A sentence for each weight set that lost the plain names.
  bool allow_damaged = false;
  std::string way_past = {};  ///< Ends each refusal of a damaged model.
};

}  // namespace weightmill
