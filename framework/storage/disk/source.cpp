#include "storage/disk/source.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "os/mount_point.hpp"
#include "storage/disk/blob_names.hpp"

namespace weightmill {
namespace {

constexpr int kMostHeldFiles = 128;
std::atomic<int> held_files = 0;

}  // namespace

std::uint32_t flags_of(const Status& status) {
  if (status.is(Status::Kind::kFolder)) return WM_FILE_FOLDER;
  return status.is_executable() ? WM_FILE_EXECUTABLE : 0;
}

// The change time catches a writer that puts the modification time back. A folder's times move when
// an output is staged in it.
u64 version_of(const Status& status) {
  if (status.is(Status::Kind::kFolder)) return 0;
  return xxh3(wm::Builder().u64(status.size).u64(status.modified).u64(status.changed).bytes());
}

DiskSource::DiskSource(const std::string& path, std::string real, const Status& status,
                       bool is_link)
    : Source(path), real_path_(std::move(real)), status_(status) {
  if (status.is(Status::Kind::kFolder)) return;
  NamedDigests digests = digests_in_names(path, real_path_, is_link);
  if (digests.sha256 || !digests.git_object.empty()) {
    digests_ = std::make_unique<NamedDigests>(std::move(digests));
  }
  File file(path, Open::kRead);
  if (version_of(file.status()) != version()) fail_changed();
  status_.identity = file.status().identity;
  if (held_files < kMostHeldFiles && static_cast<u64>(file.descriptor()) < open_file_limit() / 2) {
    held_ = std::move(file);
    ++held_files;
  } else {
    sample_ = sample_of(file);
  }
}

DiskSource::DiskSource(File file)
    : Source(file.name()), status_(file.status()), held_(std::move(file)) {
  ++held_files;
}

DiskSource::~DiskSource() {
  if (held_) --held_files;
}

u64 DiskSource::size() const { return status_.is(Status::Kind::kFolder) ? 0 : status_.size; }

std::string DiskSource::location() const { return real_path_.empty() ? held_.path() : real_path_; }

bool DiskSource::is_mounted() const { return is_in_own_mount(location(), status_); }

NamedDigests DiskSource::named_digests() const { return digests_ ? *digests_ : NamedDigests(); }

/// The middle and the end, since the files of two checkpoints start alike.
u64 DiskSource::sample_of(const File& file) const {
  std::array<std::uint8_t, 2 * kKiB> bytes{};
  const u64 last = size() - std::min<u64>(size(), bytes.size());
  u64 hash = xxh3(Bytes(bytes).first(file.read_at(last, bytes)));
  if (last != 0) hash = xxh3(Bytes(bytes).first(file.read_at(last / 2, bytes)), hash);
  return hash;
}

// Two files that were written within one tick of the clock have the same times. Another identity
// may mean that, or only a file system that has numbered the file anew: its bytes tell which.
void DiskSource::require_same(const File& reopened) const {
  const Status now = reopened.status();
  if (version_of(now) != version()) fail_changed();
  if (now.identity != status_.identity && sample_of(reopened) != sample_) fail_changed();
}

File DiskSource::reopen() const {
  if (!status_of(real_path_)) fail_changed();
  return {real_path_, Open::kRead, 0, name()};
}

void DiskSource::read(u64 offset, Buffer into) const {
  if (into.empty()) return;
  const File reopened = held_ ? File() : reopen();
  if ((held_ ? held_ : reopened).read_at(offset, into) != into.size()) fail_changed();
  if (reopened) require_same(reopened);
}

// The kernel frees only whole runs of pages, and other threads may still be a little behind.
void DiskSource::let_go(wm_extent extent) const {
  constexpr u64 kStride = 8 * kMiB;
  const auto behind = [](u64 offset) {
    return std::max(offset / kStride, u64{1}) * kStride - kStride;
  };
  const u64 from = behind(extent.offset);
  const u64 end = extent.offset + extent.size;
  const u64 to = end == size() ? end : behind(end);
  if (to == from) return;
  const File reopened = held_ ? File() : reopen();
  (held_ ? held_ : reopened).drop_pages(from, to - from);
}

// Renaming or unlinking a file that is held moves its change time, and none of its bytes.
void DiskSource::require_unchanged() const {
  if (!held_) return;
  const Status now = held_.status();
  if (now.size != status_.size || now.modified != status_.modified) fail_changed();
}

void DiskSource::require_still_there() const {
  if (status_.is(Status::Kind::kFolder)) return;
  if (!held_) return require_same(reopen());
  const std::optional<Status> now = real_path_.empty() ? held_.status() : status_of(real_path_);
  if (!now || now->identity != status_.identity || version_of(*now) != version()) fail_changed();
}

std::optional<Status> DiskSource::status_now() const {
  return held_ ? held_.status() : status_of(real_path_);
}

bool DiskSource::is_same_file(const Source& other) const {
  const auto* theirs = dynamic_cast<const DiskSource*>(&other);
  if (theirs == nullptr) return false;
  if (!real_path_.empty() && real_path_ == theirs->real_path_) return true;
  if (!status_now()) return false;
  // While one name holds the file, every other name shows the same identity.
  const File pinned = held_ ? File() : File(real_path_, Open::kHold);
  const std::optional<Status> their_status = theirs->status_now();
  return their_status && their_status->identity == (held_ ? held_ : pinned).status().identity;
}

}  // namespace weightmill
