// Where a writer's bytes go. Nothing has its final name before commit(), and an output that is
// destroyed without one leaves nothing behind.
#pragma once

#include <atomic>

#include "base/traits.hpp"
#include "storage/byte_source.hpp"
#include "storage/source.hpp"

namespace weightmill {

/// What an output may know of its job.
struct Outlook {
  u64 bytes = 0;          ///< About how many it will be given, or somewhat more.
  bool is_large = false;  ///< They would push much else out of the system's cache.
  unsigned threads = 1;   ///< How many may write at once.
  u64 spare_memory = 0;
};

/// One file, which has the number 0, or the files of a folder.
class Output {
 public:
  virtual ~Output() = default;

  /// Before any file of a folder is declared: gives these their modes and times, and makes the
  /// links among them in place of all that is declared at or under their paths. Each link must lead
  /// to something that is declared. An output that cannot do so writes plain files.
  virtual void preserve(const TraitsByPath& /*traits*/) {}
  /// Before the first byte, if at all. Returns how much of the spare memory it will take.
  virtual u64 prepare(const Outlook& /*outlook*/) { return 0; }
  /// Whether any number of threads may call write_at(), each with any offset. All else is for one.
  [[nodiscard]] virtual bool takes_any_order() const { return false; }
  /// Declares a file of a folder. They are numbered from 0 in order.
  virtual void create(const wm::File& /*file*/) {
    fail(WM_FAULT, "the writer creates files, yet it did not declare a folder");
  }
  /// Each byte is written once. A pipe takes them only in order.
  void write_at(u64 file, u64 offset, Bytes bytes) {
    store(file, offset, bytes);
    if (is_stored(file)) size_ += bytes.size();
  }
  /// The offset of the next bytes of a file that is filled from its start.
  u64 reserve(u64 file, u64 size) { return (ends_[file] += size) - size; }
  void write(u64 file, Bytes bytes) { write_at(file, reserve(file, bytes.size()), bytes); }
  virtual void commit() = 0;
  /// The bytes written so far.
  [[nodiscard]] u64 size() const { return size_; }

 private:
  virtual void store(u64 file, u64 offset, Bytes bytes) = 0;
  [[nodiscard]] virtual bool is_stored(u64 /*file*/) const { return true; }

  std::map<u64, u64> ends_;
  std::atomic<u64> size_ = 0;
};

enum class Shape { kFile, kFolder };

/// How an output treats what is already at its place.
struct OutputRules {
  bool force = false;
  bool shared = false;  ///< Other processes may be writing other files of this folder.
  std::vector<const SourceSet*> inputs = {};  ///< No output may replace these.
  Poll poll = [] {};
  u64 likely_size = 0;            ///< Of a file. It may turn out larger or smaller.
  std::string successor_of = {};  ///< A file whose place it will take, and whose readers it keeps.

  [[nodiscard]] bool is_input(const Source& source) const;
};

[[noreturn]] void fail_exists(const std::string& name);
[[noreturn]] void fail_is_input(const std::string& name);

/// How many files of a folder may be in the writing at once.
unsigned files_at_once();

}  // namespace weightmill
