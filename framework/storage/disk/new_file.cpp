#include "storage/disk/new_file.hpp"

#include <algorithm>

namespace weightmill {
namespace {

constexpr std::uint32_t kOwnerBits = 0700;
constexpr std::uint32_t kGroupBits = 0070;
constexpr std::uint32_t kOtherBits = 0007;
constexpr std::uint32_t kReadBits = 0444;

/// One huge page, which the kernel pins in one step.
constexpr u64 kStripeBytes = 2 * kMiB;
/// A smaller output is over in a moment either way, and its next reader finds it in the cache.
constexpr u64 kLeastDirectOutput = 128 * kMiB;
/// Of a smaller file, the last stripe would be a good part, and that one goes through the cache.
constexpr u64 kLeastDirectFile = 4 * kStripeBytes;

}  // namespace

u64 DiskQueue::prepare(const Outlook& outlook) {
  outlook_ = outlook;
  // Each call may hold a file open.
  const unsigned calls = std::min(std::max(2 * outlook.threads, 6U), files_at_once());
  background_.emplace(calls);
  const unsigned files = std::min(outlook.threads, files_at_once()) + outlook.threads;
  // A stripe waits at the end of each file, and at both ends and amid what each thread is making.
  const u64 memory = (calls + files + 3 * outlook.threads) * kStripeBytes;
  const bool is_direct = style_ == WriteStyle::kDirect && memory <= outlook.spare_memory &&
                         (outlook.is_large || outlook.bytes >= kLeastDirectOutput);
  direct_files_left_ = is_direct ? static_cast<int>(files) : 0;
  if (is_direct) free_stripes_.reserve(memory / kStripeBytes);
  return is_direct ? memory : 0;
}

std::shared_ptr<Block> DiskQueue::take_stripe() {
  const auto give_back = [this](Block* stripe) {
    const std::unique_ptr<Block> owned(stripe);
    const std::scoped_lock lock(mutex_);
    if (free_stripes_.size() < free_stripes_.capacity()) free_stripes_.push_back(std::move(*owned));
  };
  std::shared_ptr<Block> stripe(new Block(), give_back);
  if (const std::scoped_lock lock(mutex_); !free_stripes_.empty()) {
    *stripe = std::move(free_stripes_.back());
    free_stripes_.pop_back();
  }
  stripe->resize(kStripeBytes);
  return stripe;
}

NewFile::NewFile(const std::string& path, const std::string& target, std::uint32_t flags,
                 DiskQueue& queue)
    : queue_(queue) {
  std::uint32_t mode = flags == WM_FILE_EXECUTABLE ? 0777 : 0666;
  const std::optional<Status> old = status_of(target);
  if (old) mode &= kOwnerBits | old->mode | (old->mode & kReadBits) >> 2;
  // The group's bits of a file with an access list are only a bound on what that list grants.
  if (old && has_access_list(target)) mode &= kOwnerBits;
  file_ = File(path, Open::kCreate, mode, target);
  const bool favours_group = (mode & kGroupBits) >> 3 != (mode & kOtherBits);
  if (!old || !favours_group || file_.status().group == old->group || file_.set_group(old->group))
    return;
  // A file system that keeps no modes has none to restrict.
  static_cast<void>(file_.set_mode(mode & kOwnerBits));
}

void NewFile::prepare(std::optional<u64> size) {
  if (given_ != 0 || (size && *size < kLeastDirectFile)) return;
  is_direct_ = queue_.direct_files_left_-- > 0 && file_.set_direct(true);
  if (!is_direct_) ++queue_.direct_files_left_;
  if (is_direct_ && size) most_bytes_ = *size;
}

u64 NewFile::write_at(u64 offset, Bytes bytes) {
  if (!is_direct_) write_cached(offset, bytes);
  for (u64 done = 0; is_direct_ && done < bytes.size();) {
    const u64 skipped = (offset + done) % kStripeBytes;
    const Bytes part = bytes.subspan(done, std::min(bytes.size() - done, kStripeBytes - skipped));
    fill_stripe(offset + done - skipped, skipped, part);
    done += part.size();
  }
  return given_ += bytes.size();
}

// The disk starts on each stride early, so that the last sync is short.
void NewFile::write_cached(u64 offset, Bytes bytes) {
  constexpr u64 kStride = 32 * kMiB;
  if (const std::scoped_lock lock(write_mutex_); offset == position_) {
    file_.write(bytes);
    position_ += bytes.size();
  } else {
    file_.write_at(offset, bytes);
  }
  const u64 from = offset / kStride * kStride;
  const u64 to = (offset + bytes.size()) / kStride * kStride;
  if (to == from) return;
  send([this, from, to] {
    file_.start_sync(from, to - from);
    if (!queue_.outlook_.is_large || from == 0) return;
    // One stride back, where the slower threads are done too.
    file_.await_sync(from - kStride, to - from);
    file_.drop_pages(from - kStride, to - from);
  });
}

void NewFile::fill_stripe(u64 start, u64 skipped, Bytes bytes) {
  std::unique_lock lock(mutex_);
  allocate_up_to(start + kStripeBytes);
  Stripe& stripe = stripes_[start];
  if (!stripe.block) stripe.block = queue_.take_stripe();
  lock.unlock();
  wm::copy(bytes, stripe.block->bytes().subspan(skipped));
  lock.lock();
  if ((stripe.filled += bytes.size()) < kStripeBytes) return;
  std::shared_ptr<Block> full = std::move(stripe.block);
  stripes_.erase(start);
  lock.unlock();
  send([this, start, full = std::move(full)] { file_.write_at(start, full->bytes()); });
}

// Each step waits for the writes under way, so there are few. They grow with what has been written,
// whatever size an archive claims.
void NewFile::allocate_up_to(u64 end) {
  if (std::min(end, most_bytes_) <= allocated_) return;
  const u64 ahead = std::clamp(round_up(end / 8, kStripeBytes), 64 * kMiB, kGiB);
  const u64 from = std::exchange(allocated_, std::min(end + ahead, most_bytes_));
  file_.allocate(from, allocated_ - from);
}

void NewFile::send(std::function<void()> call) {
  const auto count_end = [self = shared_from_this()](void* /*nothing*/) {
    const std::scoped_lock lock(self->mutex_);
    if (--self->calls_ == 0) self->call_ended_.notify_all();
  };
  std::unique_lock lock(mutex_);
  ++calls_;
  lock.unlock();
  const std::shared_ptr<void> under_way(nullptr, count_end);
  queue_.background_->start([under_way, call = std::move(call)] { call(); });
}

void NewFile::finish(std::optional<std::int64_t> modified) {
  queue_.background_->start([self = shared_from_this(), modified] { self->conclude(modified); });
  if (is_direct_) ++queue_.direct_files_left_;
}

void NewFile::conclude(std::optional<std::int64_t> modified) {
  std::unique_lock lock(mutex_);
  call_ended_.wait(lock, [this] { return calls_ == 0; });
  lock.unlock();
  if (is_direct_) static_cast<void>(file_.set_direct(false));
  for (const auto& [start, last] : std::exchange(stripes_, {})) {
    if (start + last.filled != given_) fail(WM_FAULT, "the writer left a gap in its output");
    file_.write_at(start, last.block->bytes().first(last.filled));
  }
  if (allocated_ > given_) file_.truncate(given_);
  if (modified) static_cast<void>(file_.set_modified(*modified));
  file_.sync();
  if (queue_.outlook_.is_large) file_.drop_pages(0, given_);
  // A file system that uploads on close reports its errors here.
  file_.close();
}

}  // namespace weightmill
