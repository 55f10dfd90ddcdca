#include "os/file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <thread>
#include <utility>

#include "os/posix.hpp"

namespace weightmill {
namespace {

/// Where standard error is closed, a new file would take its number, and with it every message.
int off_standard_streams(int descriptor) {
  if (descriptor < 0 || descriptor > STDERR_FILENO) return descriptor;
  const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const int cause = errno;
  close(descriptor);
  errno = cause;
  return moved;
}

/// Other threads close theirs as soon as they have read, so running out is worth a short wait.
int open_patiently(const std::string& path, int flags, mode_t mode) {
  constexpr int kTries = 500;
  int descriptor = open(path.c_str(), flags, mode);
  for (int tries = 0; descriptor < 0 && errno == EMFILE && tries < kTries; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    descriptor = open(path.c_str(), flags, mode);
  }
  return off_standard_streams(descriptor);
}

}  // namespace

u64 open_file_limit() {
  rlimit files{};
  return getrlimit(RLIMIT_NOFILE, &files) == 0 ? files.rlim_cur : 0;
}

std::string read_text_file(const std::string& path, u64 limit) {
  const File file(path, Open::kRead);
  const auto check_size = [&](u64 size) {
    if (size > limit) fail(WM_USAGE, quote(path), " is past the limit of ", limit, " bytes");
  };
  check_size(file.status().size);
  std::string text;
  std::vector<std::uint8_t> piece(64 * kKiB);
  for (std::optional<u64> count; count != u64{0};) {
    count = file.read_some(piece);
    text += wm::as_text(Bytes(piece).first(count.value_or(0)));
    check_size(text.size());
  }
  return without_byte_order_mark(std::move(text), path);
}

WriteStyle write_style_of(const std::string& path) {
  // Older headers lack these two.
  constexpr std::uint32_t kFuse = 0x65735546;
  constexpr std::uint32_t kExfat = 0x2011BAB0;
  struct statfs system {};
  if (statfs(path.c_str(), &system) != 0) {
    return parent_of(path) != path ? write_style_of(parent_of(path)) : WriteStyle::kInOrder;
  }
  switch (static_cast<std::uint32_t>(system.f_type)) {
    case kFuse:
    case kExfat:
    case MSDOS_SUPER_MAGIC:
      return WriteStyle::kInOrder;
    case EXT4_SUPER_MAGIC:
    case XFS_SUPER_MAGIC:
    case OVERLAYFS_SUPER_MAGIC:  // As a rule it stands on one of the two.
      return WriteStyle::kDirect;
    default:
      return WriteStyle::kCached;
  }
}

File::File(const std::string& path, Open how, std::uint32_t mode, const std::string& name)
    : name_(name.empty() ? path : name) {
  constexpr std::array kFlags{O_RDONLY,
                              O_WRONLY,
                              O_WRONLY | O_CREAT | O_EXCL,
                              O_WRONLY | O_CREAT | O_TRUNC,
                              O_RDONLY | O_DIRECTORY,
                              O_PATH};
  const int flags = kFlags[static_cast<std::size_t>(how)];
  descriptor_ = open_patiently(path, flags | O_CLOEXEC, mode);
  if (descriptor_ < 0) fail_errno((flags & O_CREAT) != 0 ? "create" : "open", name_);
}

File File::duplicate(int descriptor, std::string name) {
  return adopt(fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), std::move(name));
}

File File::duplicate() const { return duplicate(descriptor_, name_); }
File File::standard_input() { return duplicate(STDIN_FILENO, "standard input"); }
File File::standard_output() { return duplicate(STDOUT_FILENO, "standard output"); }

File File::adopt(int descriptor, std::string name) {
  File file;
  file.descriptor_ = off_standard_streams(descriptor);
  file.name_ = std::move(name);
  if (!file) fail_errno("use", file.name_);
  return file;
}

File File::scratch() {
  const std::string folder = scratch_folder();
  File file;
  file.name_ = join_path(folder, "weightmill-XXXXXX");
  file.descriptor_ = off_standard_streams(mkostemp(file.name_.data(), O_CLOEXEC));
  if (!file) fail_errno("create a scratch file (TMPDIR chooses where) in", folder);
  unlink(file.name_.c_str());
  return file;
}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), name_(std::move(other.name_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

Status File::status() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) fail_errno("look at", name_);
  return status_from(status);
}

std::string File::path() const {
  const std::string link = cat("/proc/self/fd/", descriptor_);
  return status().links != 0 && link_status_of(link) ? link_target(link) : "";
}

bool File::is_terminal() const { return isatty(descriptor_) != 0; }

bool File::is_whole_file() const {
  return status().is(Status::Kind::kFile) && lseek(descriptor_, 0, SEEK_CUR) == 0;
}

u64 File::read_at(u64 offset, Buffer into) const {
  u64 done = 0;
  while (done < into.size()) {
    const ssize_t count = pread(descriptor_, into.data() + done, into.size() - done,
                                static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_errno("read", name_);
    done += count > 0 ? count : 0;
  }
  return done;
}

void File::write_at(u64 offset, Bytes bytes) const {
  bool may_be_direct = true;
  for (u64 done = 0; done < bytes.size();) {
    const ssize_t count = pwrite(descriptor_, bytes.data() + done, bytes.size() - done,
                                 static_cast<off_t>(offset + done));
    const bool is_refused = count < 0 && errno == EINVAL;
    if (is_refused && std::exchange(may_be_direct, false) && set_direct(false)) continue;
    if (count < 0 && errno != EINTR) fail_errno("write", name_);
    done += count > 0 ? count : 0;
  }
}

bool File::becomes_ready(short event) const {
  constexpr int kMilliseconds = 100;
  pollfd waiting{descriptor_, event, 0};
  return poll(&waiting, 1, kMilliseconds) > 0;
}

std::optional<u64> File::read_some(Buffer into) const {
  if (!becomes_ready(POLLIN)) return std::nullopt;
  const ssize_t count = read(descriptor_, into.data(), into.size());
  if (count >= 0) return count;
  if (errno != EINTR && errno != EAGAIN) fail_errno("read", name_);
  return std::nullopt;
}

std::optional<u64> File::write_some(Bytes bytes) const {
  if (!becomes_ready(POLLOUT)) return std::nullopt;
  const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
  if (count >= 0) return count;
  if (errno != EINTR && errno != EAGAIN) fail_errno("write", name_);
  return std::nullopt;
}

void File::write(Bytes bytes) const {
  while (!bytes.empty()) bytes = bytes.subspan(write_some(bytes).value_or(0));
}

void File::widen_pipe() const { fcntl(descriptor_, F_SETPIPE_SZ, kMiB); }

bool File::try_lock(Sharing sharing) const {
  const int kind = sharing == Sharing::kShared ? LOCK_SH : LOCK_EX;
  return flock(descriptor_, kind | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

bool File::set_group(std::uint32_t group) const { return fchown(descriptor_, -1, group) == 0; }
bool File::set_mode(std::uint32_t mode) const { return fchmod(descriptor_, mode) == 0; }

bool File::limit_mode(std::uint32_t mode) const {
  struct stat status {};
  return fstat(descriptor_, &status) == 0 && set_mode(status.st_mode & (mode | 07000));
}

bool File::set_modified(std::int64_t time) const {
  return futimens(descriptor_, only_modified(time).data()) == 0;
}

bool File::set_direct(bool is_direct) const {
  const int flags = fcntl(descriptor_, F_GETFL) & ~O_DIRECT;
  return fcntl(descriptor_, F_SETFL, flags | (is_direct ? O_DIRECT : 0)) == 0;
}

void File::truncate(u64 size) const {
  while (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) {
    if (errno != EINTR) fail_errno("write", name_);
  }
}

void File::allocate(u64 offset, u64 size) const {
  rlimit most{};  // To ask for more would raise a signal.
  if (getrlimit(RLIMIT_FSIZE, &most) != 0 || offset + size > most.rlim_cur) return;
  fallocate(descriptor_, 0, static_cast<off_t>(offset), static_cast<off_t>(size));
}

void File::drop_pages(u64 offset, u64 size) const {
  if (size == 0) return;  // That would mean all the rest.
  posix_fadvise(descriptor_, static_cast<off_t>(offset), static_cast<off_t>(size),
                POSIX_FADV_DONTNEED);
}

void File::await_sync(u64 offset, u64 size) const {
  constexpr unsigned kWriteAndWait =
      SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
  const int result = sync_file_range(descriptor_, static_cast<off_t>(offset),
                                     static_cast<off_t>(size), kWriteAndWait);
  // The kernel reports a failed write only once, so sync() would not.
  const bool is_unknown = errno == ENOSYS || errno == EINVAL || errno == EPERM || errno == EINTR;
  if (result != 0 && !is_unknown) fail_errno("sync", name_);
}

void File::start_sync(u64 offset, u64 size) const {
  sync_file_range(descriptor_, static_cast<off_t>(offset), static_cast<off_t>(size),
                  SYNC_FILE_RANGE_WRITE);
}

void File::sync() const {
  // EINVAL is from a file system that has nothing to sync, as some have for folders.
  if (fsync(descriptor_) != 0 && errno != EINVAL) fail_errno("sync", name_);
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) fail_errno("write", name_);
}

}  // namespace weightmill
