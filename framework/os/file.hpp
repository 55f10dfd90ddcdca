// Open files and pipes. Every failure names the file and the system's cause.
#pragma once

#include "os/entries.hpp"

namespace weightmill {

enum class Open {
  kRead,
  kWrite,    ///< What exists.
  kCreate,   ///< What does not.
  kReplace,  ///< Either, from the start.
  kFolder,
  kHold  ///< Any entry, even an unreadable one, only so that it keeps its identity.
};

enum class Sharing { kShared, kExclusive };

/// How a file system is best written to.
enum class WriteStyle {
  kInOrder,  ///< It may refuse a write past the end, or fill the gap first.
  kCached,   ///< In any order.
  kDirect    ///< The same, and past the page cache it takes many writes to one file at once.
};

/// How many files the process may have open.
u64 open_file_limit();

/// A whole small file, without any byte order mark.
std::string read_text_file(const std::string& path, u64 limit);

/// That of the file system which holds a path, or will hold it.
WriteStyle write_style_of(const std::string& path);

class File {
 public:
  File() = default;
  /// `name` stands for the file in messages, if its path should not.
  File(const std::string& path, Open how, std::uint32_t mode = 0666, const std::string& name = {});
  /// Descriptors of their own.
  static File standard_input();
  static File standard_output();
  /// Takes over an open descriptor.
  static File adopt(int descriptor, std::string name);
  /// A file with no name in scratch_folder().
  static File scratch();

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  explicit operator bool() const { return descriptor_ >= 0; }
  /// A new file gets the lowest that is free, so it also tells how many are open.
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Status status() const;
  /// Where it lies now, or nothing if it has no name.
  [[nodiscard]] std::string path() const;
  [[nodiscard]] bool is_terminal() const;
  /// Whether it is an ordinary file of which nothing has been read.
  [[nodiscard]] bool is_whole_file() const;
  [[nodiscard]] File duplicate() const;

  /// Fills `into`, unless the file ends first. Returns the count.
  [[nodiscard]] u64 read_at(u64 offset, Buffer into) const;
  void write_at(u64 offset, Bytes bytes) const;
  /// One read or write at the file's position, which waits a tenth of a second at most for a pipe
  /// to be ready. Nothing means that it was not, or that a signal came.
  [[nodiscard]] std::optional<u64> read_some(Buffer into) const;
  [[nodiscard]] std::optional<u64> write_some(Bytes bytes) const;
  void write(Bytes bytes) const;

  /// Fewer wake-ups, where it is allowed.
  void widen_pipe() const;
  /// False only if another process is known to hold a lock that excludes this one.
  [[nodiscard]] bool try_lock(Sharing sharing = Sharing::kExclusive) const;
  /// These four say whether they could.
  [[nodiscard]] bool set_group(std::uint32_t group) const;
  [[nodiscard]] bool set_mode(std::uint32_t mode) const;
  /// Takes away the permissions that `mode` lacks, and changes no other bit.
  [[nodiscard]] bool limit_mode(std::uint32_t mode) const;
  /// In nanoseconds since 1970.
  [[nodiscard]] bool set_modified(std::int64_t time) const;
  /// Whether writes go past the page cache. They must then be aligned to 4 KiB, in the file and in
  /// memory. If the system refuses one, the file goes back to the cache.
  [[nodiscard]] bool set_direct(bool is_direct) const;
  void truncate(u64 size) const;

  // These three are only hints: any error shows again in a write or in sync().
  /// Gives a range its place on the disk, and makes the file long enough for it.
  void allocate(u64 offset, u64 size) const;
  /// Has the disk start on a range.
  void start_sync(u64 offset, u64 size) const;
  /// Frees the cached pages of a range, unless they are mapped or yet to be written.
  void drop_pages(u64 offset, u64 size) const;

  /// Waits until the disk has been given a range, which need not yet outlast a loss of power.
  void await_sync(u64 offset, u64 size) const;
  void sync() const;
  /// Unlike the destructor, reports the write errors that some file systems hold until now.
  void close();

 private:
  static File duplicate(int descriptor, std::string name);
  [[nodiscard]] bool becomes_ready(short event) const;

  int descriptor_ = -1;
  std::string name_;
};

}  // namespace weightmill
