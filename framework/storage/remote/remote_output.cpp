#include "storage/remote/remote_output.hpp"

#include <condition_variable>
#include <deque>

#include "base/clock.hpp"
#include "base/paths.hpp"
#include "executor/pool.hpp"

namespace weightmill {
namespace {

std::atomic<int> open_uploads = 0;

/// Sends parts on the pool's threads, within the limits. The first failure is kept for the caller.
class PartSender {
 public:
  using Part = std::vector<std::uint8_t>;

  explicit PartSender(const Session& session) : session_(session) {}
  PartSender(const PartSender&) = delete;
  PartSender& operator=(const PartSender&) = delete;
  ~PartSender() { stop(); }

  void send(const Address& address, void* upload, u64 number, Part part) {
    const TransferLimits& limits = session_.limits;
    const u64 size = part.size();
    wait_until([&] {
      return count_ == 0 || (count_ < limits.connections && bytes_ + size <= limits.memory);
    });
    const auto shared = std::make_shared<Part>(std::move(part));
    const std::function<void()> work = [=, this, &address] {
      const std::exception_ptr error = try_to_send(address, upload, number, std::move(*shared));
      const std::scoped_lock lock(mutex_);
      if (!error_) error_ = error;
      --count_;
      bytes_ -= size;
      changed_.notify_all();
    };
    std::unique_lock lock(mutex_);
    const bool is_started = start_in_pool(work);
    ++count_;
    bytes_ += size;
    lock.unlock();
    if (!is_started) work();
  }

  void finish() {
    wait_until([&] { return count_ == 0; });
  }

  void stop() {
    is_stopping_ = true;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return count_ == 0; });
  }

 private:
  std::exception_ptr try_to_send(const Address& address, void* upload, u64 number, Part&& bytes) {
    const Part part = std::move(bytes);
    try {
      StorageCall call(session_, [this] {
        if (is_stopping_) fail(WM_CANCELLED, "stopped");
      });
      call.conclude(
          session_.table.send(&call, call.access(), upload, number, wm::to_abi(Bytes(part))),
          "write", address.shown);
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  void wait_until(const std::function<bool()>& holds) {
    for (;; poll_while_waiting()) {
      std::unique_lock lock(mutex_);
      const bool is_over =
          changed_.wait_for(lock, std::chrono::milliseconds(50), [&] { return error_ || holds(); });
      if (error_) std::rethrow_exception(error_);
      if (is_over) return;
    }
  }

  const Session& session_;
  std::atomic<bool> is_stopping_ = false;
  std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  unsigned count_ = 0;
  u64 bytes_ = 0;
  std::exception_ptr error_;
};

class RemoteOutput final : public Output {
 public:
  RemoteOutput(SharedSession session, UploadPlace place, Shape shape, const OutputRules& rules)
      : session_(std::move(session)),
        table_(session_->table),
        place_(std::move(place)),
        shape_(shape),
        may_replace_(rules.force),
        likely_size_(rules.likely_size),
        sender_(*session_) {
    if (shape == Shape::kFile) add(place_.address(""), WM_SIZE_UNKNOWN);
    // One part fills while others are sent.
    const u64 part = part_size(table_, 0, WM_SIZE_UNKNOWN, likely_size_);
    memory_ = part + std::max(part, session_->limits.memory);
    session_->transfer_memory += memory_;
  }

  ~RemoteOutput() override {
    session_->transfer_memory -= memory_;
    sender_.stop();
    const Stopwatch watch;
    for (Member& member : members_) clean_up(member, watch);
    if (is_counted_) --open_uploads;
  }

  void create(const wm::File& file) override {
    if (shape_ == Shape::kFile) return Output::create(file);
    check_relative_path(file.path);
    const bool is_folder = file.flags == WM_FILE_FOLDER;
    add(place_.address(cat(file.path, is_folder ? "/" : "")), is_folder ? 0 : file.size);
    members_.back().may_replace = may_replace_ || is_folder;
    if (!is_folder && file.flags != 0) {
      session_->notes.add(cat("warning: ", quote(members_.back().address.shown),
                              " is a plain file, as its storage keeps no modes"));
    }
  }

  void commit() override {
    for (Member& member : members_) {
      if (member.size != WM_SIZE_UNKNOWN && member.written != member.size) {
        fail(WM_FAULT, "the writer left ", quote(member.address.shown), " unfinished");
      }
      begin(member);
      if (!member.part.empty()) send_part(member);
    }
    sender_.finish();
    poll_while_waiting();
    place_.will_change();
    // From here on it is not stopped, or nobody would know what has appeared.
    for (Member& member : members_) {
      StorageCall call(*session_, [] {});
      call.conclude(table_.publish(&call, call.access(), *member.upload), "write",
                    member.address.shown);
      member.is_published = true;
    }
    is_whole_ = true;
  }

 private:
  struct Member {
    Address address;
    u64 size;
    bool may_replace;
    std::optional<void*> upload = {};
    PartSender::Part part = {};
    u64 parts_sent = 0;
    u64 written = 0;
    bool is_published = false;
  };

  /// The first file begins at once, so that a refusal comes before the work.
  void add(Address address, u64 size) {
    place_.check(address.shown);
    members_.push_back({std::move(address), size, may_replace_});
    if (members_.size() == 1 && size != 0) begin(members_.back());
  }

  void begin(Member& member) {
    if (member.upload) return;
    const wm_creating creating{sizeof(wm_creating), member.may_replace,
                               wm::to_abi(member.address.url), member.size};
    void* upload = nullptr;
    StorageCall call(*session_);
    call.conclude(table_.create(&call, call.access(), &creating, &upload), "write",
                  member.address.shown);
    member.upload = upload;
    if (!std::exchange(is_counted_, true)) ++open_uploads;
  }

  void store(u64 file, u64 offset, Bytes bytes) override {
    if (file >= members_.size() || offset + bytes.size() > members_[file].size) {
      fail(WM_FAULT, "the writer wrote bytes that it did not declare");
    }
    Member& member = members_[file];
    if (offset != member.written) fail(WM_FAULT, "an upload takes its bytes only in order");
    while (!bytes.empty()) {
      const u64 left = member.size - (member.written - member.part.size());
      const u64 full =
          std::min(left, part_size(table_, member.parts_sent, member.size, likely_size_));
      const Bytes taken = bytes.first(std::min(bytes.size(), full - member.part.size()));
      member.part.reserve(full);
      member.part.insert(member.part.end(), taken.begin(), taken.end());
      member.written += taken.size();
      bytes = bytes.subspan(taken.size());
      if (member.part.size() == full) send_part(member);
    }
  }

  void send_part(Member& member) {
    if (member.parts_sent == table_.max_parts) {
      fail(WM_ENVIRONMENT, quote(member.address.shown), " is larger than its storage allows; ",
           "use --volume-size");
    }
    begin(member);
    sender_.send(member.address, *member.upload, member.parts_sent++,
                 std::exchange(member.part, PartSender::Part()));
  }

  /// Takes back what was sent, and of a folder that failed halfway, the files that are new.
  void clean_up(Member& member, const Stopwatch& watch) noexcept {
    constexpr double kPatienceSeconds = 10;
    if (!member.upload) return;
    const double began = is_failing_ ? 0 : watch.seconds();
    try {
      StorageCall call(*session_, [&] {
        if (watch.seconds() > began + kPatienceSeconds) fail(WM_ENVIRONMENT, "it takes too long");
      });
      const Address& address = member.address;
      call.conclude(table_.discard(&call, call.access(), *member.upload),
                    "take back the unfinished upload of", address.shown);
      if (!member.is_published || is_whole_) return;
      if (member.may_replace) fail(WM_ENVIRONMENT, quote(address.shown), " has been written");
      call.conclude(table_.remove(&call, call.access(), wm::to_abi(address.url)), "take back",
                    address.shown);
    } catch (const std::exception& error) {
      is_failing_ = true;
      session_->notes.add(cat("warning: ", error.what()));
    }
  }

  SharedSession session_;
  const wm_storage& table_;
  UploadPlace place_;
  Shape shape_;
  bool may_replace_;
  u64 likely_size_;
  u64 memory_ = 0;
  bool is_counted_ = false;
  bool is_whole_ = false;
  bool is_failing_ = false;     // The files that are left then share one spell of patience.
  std::deque<Member> members_;  // The sender points into them.
  PartSender sender_;
};

}  // namespace

std::unique_ptr<Output> remote_output(SharedSession session, UploadPlace place, Shape shape,
                                      const OutputRules& rules) {
  return std::make_unique<RemoteOutput>(std::move(session), std::move(place), shape, rules);
}

u64 part_size(const wm_storage& table, u64 part, u64 file_size, u64 likely_size) {
  const auto to_fit = [&](u64 size, u64 parts) {
    return std::max(table.part_bytes, (size + parts - 1) / parts);
  };
  if (file_size != WM_SIZE_UNKNOWN) return to_fit(file_size, table.max_parts);
  constexpr u64 kDoublings = 9;
  const u64 growing = table.max_parts / 10;
  const u64 even = table.max_parts - growing;
  const u64 usual = to_fit(likely_size, even);
  if (part < even) return usual;
  const u64 grown = usual << (1 + (part - even) * kDoublings / std::max<u64>(growing, 1));
  return std::max(usual, std::min(grown, table.part_bytes << kDoublings));
}

bool has_open_uploads() noexcept { return open_uploads != 0; }

}  // namespace weightmill
