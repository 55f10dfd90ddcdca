// How the bytes of an output get to its disk.
//
// A write into the page cache holds its file's lock while the kernel finds pages and fills them,
// so only one thread at a time makes headway. A direct write to allocated space shares that lock,
// and takes a twentieth of the processor's time. But it must be aligned, and it returns only when
// the disk is done. So the threads that write a large file copy their bytes into aligned *stripes*,
// side by side, and each stripe that is full goes to the disk in the background.
#pragma once

#include "executor/background.hpp"
#include "os/file.hpp"
#include "os/memory.hpp"
#include "storage/output.hpp"

namespace weightmill {

/// What the files of one output share. It must outlive them.
class DiskQueue {
 public:
  /// For an output at `path`.
  explicit DiskQueue(const std::string& path) : style_(write_style_of(path)) { prepare({}); }

  /// See Output.
  u64 prepare(const Outlook& outlook);
  [[nodiscard]] bool takes_any_order() const { return style_ != WriteStyle::kInOrder; }
  /// Waits until the files that were finished are synced and closed, and throws any failure.
  void drain() { background_->finish(); }

 private:
  friend class NewFile;

  /// It returns to the queue with its last owner.
  std::shared_ptr<Block> take_stripe();

  WriteStyle style_;
  Outlook outlook_;
  std::atomic<int> direct_files_left_ = 0;  // How many more may be under way.
  std::mutex mutex_;                        // Guards the free stripes.
  std::vector<Block> free_stripes_;
  std::optional<Background> background_;  // Last, so that its calls end first.
};

/// A new file that will be synced, and then take the place of `target`. Make it with make_shared.
class NewFile : public std::enable_shared_from_this<NewFile> {
 public:
  /// Nobody may read it who could not read what is at `target` now.
  NewFile(const std::string& path, const std::string& target, std::uint32_t flags,
          DiskQueue& queue);

  [[nodiscard]] const File& file() const { return file_; }
  /// Before the first byte, if at all. `size` is the file's, if that is known.
  void prepare(std::optional<u64> size);
  /// Any number of threads may write at once. Returns how many bytes it has been given in all.
  u64 write_at(u64 offset, Bytes bytes);
  /// After the last byte: has it synced and closed in the background, with this time if any.
  void finish(std::optional<std::int64_t> modified = {});

 private:
  struct Stripe {
    std::shared_ptr<Block> block;
    u64 filled = 0;
  };

  void write_cached(u64 offset, Bytes bytes);
  void fill_stripe(u64 start, u64 skipped, Bytes bytes);
  void allocate_up_to(u64 end);
  /// Makes a call in the background, which conclude() will wait for.
  void send(std::function<void()> call);
  void conclude(std::optional<std::int64_t> modified);

  DiskQueue& queue_;
  File file_;
  bool is_direct_ = false;
  u64 most_bytes_ = UINT64_MAX;
  std::atomic<u64> given_ = 0;
  std::mutex write_mutex_;  // Guards the position, and spares threads spinning in the kernel.
  u64 position_ = 0;
  std::mutex mutex_;  // Guards all that follows.
  std::condition_variable call_ended_;
  unsigned calls_ = 0;
  u64 allocated_ = 0;
  std::map<u64, Stripe> stripes_;  // Those that are begun and not full, by their offset.
};

}  // namespace weightmill
