#include "storage/remote/read_ahead.hpp"

#include <condition_variable>
#include <deque>
#include <list>

#include "executor/pool.hpp"
#include "executor/waiting.hpp"
#include "storage/remote/extent_set.hpp"

namespace weightmill {
namespace {

/// A small read that nobody announced fetches this much, as the next is likely to lie beside it.
constexpr u64 kLeastFetch = 64 * kKiB;
/// Fetching a gap of this size costs less than another request.
constexpr u64 kLargestGap = 32 * kKiB;
/// The range of a piece's size. Object stores reach their full speed at 8 MiB.
constexpr u64 kLeastStep = kMiB;
constexpr u64 kLargestStep = 8 * kMiB;
/// A piece up to this size stays cached after it is read, because headers are read many times.
constexpr u64 kSmallPiece = 2 * kEdgeBytes;
constexpr std::size_t kMostTrails = 64;

struct FetchedPiece {
  Stretch holds;
  bool is_expected;
  u64 used;       // When a read last took from it or looked ahead to it, by the count of reads.
  u64 taken = 0;  // By readers, in bytes.
  bool is_started = false;
  bool is_done = false;
  std::unique_ptr<std::uint8_t[]> bytes = {};
  std::exception_ptr error = {};
};

using SharedPiece = std::shared_ptr<FetchedPiece>;

struct CachedFile {
  std::map<u64, SharedPiece> pieces;  // By end. They do not overlap.
  ExtentSet expected;                 // And not read yet.
  bool has_expected = false;
  u64 lone_step = 0;  // While a single range is all that it was asked for, the size of its pieces.
  unsigned fetches = 0;
  std::atomic<bool> is_forgotten = false;

  [[nodiscard]] SharedPiece piece_at(u64 offset) const {
    const auto next = pieces.upper_bound(offset);
    return next != pieces.end() && next->second->holds.start <= offset ? next->second : nullptr;
  }

  /// The part of `stretch` around `offset` that no piece holds.
  [[nodiscard]] Stretch hole_in(Stretch stretch, u64 offset) const {
    const auto next = pieces.upper_bound(offset);
    if (next != pieces.end()) stretch.end = std::min(stretch.end, next->second->holds.start);
    if (next != pieces.begin()) stretch.start = std::max(stretch.start, std::prev(next)->first);
    return stretch;
  }

  /// About `step` of the expected bytes, from `offset` or the next of them, across small gaps.
  [[nodiscard]] std::optional<Stretch> next_expected(u64 offset, u64 step) const {
    std::optional<Stretch> stretch = expected.from(offset);
    if (!stretch) return std::nullopt;
    stretch->start = std::max(stretch->start, offset);
    const u64 longest = step + step / 4;  // Rather than leave a short rest.
    while (stretch->size() <= longest) {
      const std::optional<Stretch> next = expected.from(stretch->end);
      if (!next || next->start - stretch->end > kLargestGap) return stretch;
      stretch->end = next->end;
    }
    return Stretch{stretch->start, stretch->start + step};
  }
};

struct Trail {
  const Fetchable* file;
  u64 end;            // Of the furthest read.
  u64 length = 0;     // The bytes that were read.
  u64 guess_end = 0;  // It is taken to go on as far as this.
  u64 used = 0;

  /// Threads read a little out of order, so `slack` grows with the size of a read.
  [[nodiscard]] bool leads_to(u64 offset, u64 slack) const {
    return offset + slack >= end && offset <= std::max(end, guess_end) + slack;
  }
  /// A header and an index are read in small steps and end soon.
  [[nodiscard]] bool is_likely_to_go_on(u64 read_size) const {
    return length >= (read_size >= kLargestGap ? kSmallPiece : 4 * kMiB);
  }
};

}  // namespace

class ReadAhead::Cache : public std::enable_shared_from_this<Cache> {
 public:
  Cache(unsigned connections, u64 memory, unsigned readers)
      : connections_(connections), memory_(memory), idle_after_(64 + 4 * u64{readers}) {}

  void keep_head(const Fetchable& file, Bytes bytes) {
    const Lock lock(mutex_);
    CachedFile& cached = files_[&file];
    if (bytes.empty() || !cached.pieces.empty()) return;
    make_room(bytes.size());
    auto copy = std::make_unique_for_overwrite<std::uint8_t[]>(bytes.size());
    wm::copy(bytes, {copy.get(), bytes.size()});
    FetchedPiece& piece = *add_piece(cached, {0, bytes.size()}, false);
    piece.bytes = std::move(copy);
    piece.is_started = piece.is_done = true;
    piece.used = reads_++;
  }

  void open_early(const Fetchable& file) {
    const Lock lock(mutex_);
    files_.try_emplace(&file);
    queue_.push_back({&file, nullptr});
    start_fetchers();
  }

  void expect(const Fetchable& file, std::span<const wm_extent> extents) {
    const Lock lock(mutex_);
    CachedFile& cached = files_[&file];
    Stretch all{UINT64_MAX, 0};
    u64 total = 0;
    for (const auto& [offset, size] : extents) {
      cached.expected.add({offset, offset + size});
      all = {std::min(all.start, offset), std::max(all.end, offset + size)};
      total += size;
    }
    if (total == 0) return;
    // Stores charge and limit by the request, so a reader that picks one thing out of a file gets
    // it in three. More connections open when it comes back for more.
    const bool is_lone = !std::exchange(cached.has_expected, true) && total < file.size() / 2;
    cached.lone_step = is_lone ? std::min({total / 3, memory_ / 4, 2 * kLargestStep}) : 0;
    // One that takes up where it left off is likely to do so again.
    for (Trail& trail : trails_) {
      if (!is_lone && all.size() <= 2 * total && trail.file == &file &&
          trail.leads_to(all.start, kLargestGap) && trail.is_likely_to_go_on(total)) {
        trail.guess_end = std::max(trail.guess_end, all.end + 2 * trail.length);
      }
    }
  }

  /// At most kLargestStep bytes.
  void read(const Fetchable& file, u64 offset, Buffer into) {
    const Stretch wanted{offset, offset + into.size()};
    Lock lock(mutex_);
    CachedFile& cached = files_[&file];
    const bool is_expected = cached.expected.overlaps(wanted);
    const Trail& trail = follow_trail(file, wanted, is_expected);
    const std::vector<SharedPiece> pieces = demand(file, cached, wanted);
    look_ahead(file, cached, wanted.end, trail.guess_end, is_expected);
    cached.expected.remove(wanted);
    start_fetchers();
    if (reads_ % idle_after_ == 0) drop_idle(cached, kSmallPiece);

    for (const SharedPiece& piece : pieces) {
      wait_for(*piece, lock);
      const u64 start = std::max(wanted.start, piece->holds.start);
      const u64 size = std::min(wanted.end, piece->holds.end) - start;
      lock.unlock();
      wm::copy({&piece->bytes[start - piece->holds.start], size}, into.subspan(start - offset));
      lock.lock();
      piece->taken += size;
      if (is_spent(cached, *piece)) drop(cached, *piece);
    }
  }

  void forget(const Fetchable& file) {
    Lock lock(mutex_);
    const auto found = files_.find(&file);
    if (found == files_.end()) return;
    CachedFile& cached = found->second;
    cached.is_forgotten = true;
    std::erase_if(queue_, [&](const Request& request) { return request.file == &file; });
    trails_.remove_if([&](const Trail& trail) { return trail.file == &file; });
    changed_.wait(lock, [&] { return cached.fetches == 0; });
    for (const auto& [end, piece] : cached.pieces) held_ -= piece->holds.size();
    files_.erase(found);
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Request {
    const Fetchable* file;
    SharedPiece piece;  // Null to open the file.
  };

  // ---- What to fetch

  const Trail& follow_trail(const Fetchable& file, Stretch read, bool is_expected) {
    const u64 slack = std::max(kLargestGap, 4 * read.size());
    const auto known = std::ranges::find_if(trails_, [&](const Trail& trail) {
      return trail.file == &file && trail.leads_to(read.start, slack);
    });
    if (known != trails_.end()) {
      trails_.splice(trails_.begin(), trails_, known);
    } else {
      if (trails_.size() == kMostTrails) trails_.pop_back();
      trails_.push_front({&file, read.end});
    }
    Trail& trail = trails_.front();
    trail.end = std::max(trail.end, read.end);
    if (!is_expected && trail.is_likely_to_go_on(read.size())) {
      trail.guess_end = trail.end + 4 * trail.length;
    }
    trail.length += read.size();
    trail.used = ++reads_;
    return trail;
  }

  /// The memory that one trail may fill.
  [[nodiscard]] u64 share() const {
    const auto is_busy = [&](const Trail& trail) {
      return trail.length >= kLeastStep && !is_idle(trail.used);
    };
    return memory_ / std::max<u64>(1, std::ranges::count_if(trails_, is_busy));
  }

  /// Pieces shrink towards the end of a file, so that all connections finish together.
  [[nodiscard]] u64 step_at(const Fetchable& file, const CachedFile& cached, u64 offset) const {
    const u64 even = std::min((file.size() - offset) / 4, share() / 2) / connections_;
    const u64 least = std::min(kLeastStep, memory_ / 4);
    return std::max(cached.lone_step, std::clamp(even, least, kLargestStep));
  }

  /// The piece to fetch for a reader that waits for `wanted`.
  [[nodiscard]] Stretch stretch_for(const Fetchable& file, const CachedFile& cached,
                                    Stretch wanted) const {
    if (const auto range = cached.expected.from(wanted.start);
        range && range->start <= wanted.start) {
      // Another thread may be about to read what comes just before.
      const u64 step = step_at(file, cached, wanted.start);
      const u64 hole = cached.hole_in(*range, wanted.start).start;
      return *cached.next_expected(wanted.start - hole < step ? hole : wanted.start, step);
    }
    const u64 tail = file.size() - std::min(file.size(), kEdgeBytes);
    if (wanted.end > tail) return {std::min(wanted.start, tail), file.size()};
    return {wanted.start, std::max(wanted.end, wanted.start + kLeastFetch)};
  }

  /// The pieces that hold `wanted`, which go to the front of the queue.
  std::vector<SharedPiece> demand(const Fetchable& file, CachedFile& cached, Stretch wanted) {
    std::vector<SharedPiece> pieces;
    for (u64 offset = wanted.start; offset < wanted.end; offset = pieces.back()->holds.end) {
      SharedPiece piece = cached.piece_at(offset);
      if (!piece) {
        const Stretch whole = stretch_for(file, cached, {offset, wanted.end});
        make_room(whole.size());
        piece = add_piece(cached, cached.hole_in(whole, offset), cached.expected.overlaps(wanted));
        queue_.push_back({&file, piece});
      }
      piece->used = reads_;
      if (!piece->is_started) {
        const auto queued = std::ranges::find(queue_, piece, &Request::piece);
        std::rotate(queue_.begin(), queued, queued + 1);
      }
      pieces.push_back(std::move(piece));
    }
    return pieces;
  }

  /// Keeps two pieces for each connection on their way or waiting.
  void look_ahead(const Fetchable& file, CachedFile& cached, u64 from, u64 guess_end,
                  bool is_expected) {
    guess_end = std::min(guess_end, file.size());
    u64 room = share();
    u64 offset = from;
    for (unsigned count = 0; count < 2 * connections_ && offset < file.size(); ++count) {
      const u64 step = step_at(file, cached, offset);
      const bool is_guess = offset < guess_end;
      std::optional<Stretch> next;
      if (is_guess) {
        next = {offset, std::min(file.size(), offset + std::min(step, guess_end - from))};
      } else if (is_expected) {
        next = cached.next_expected(offset, step);
      }
      if (!next) return;
      SharedPiece piece = cached.piece_at(next->start);
      if (!piece) {
        const Stretch hole = cached.hole_in(*next, next->start);
        if (hole.size() > room || !make_room(hole.size())) return;
        piece = add_piece(cached, hole, !is_guess);
        queue_.push_back({&file, piece});
      }
      piece->used = reads_;
      room -= std::min(room, piece->holds.size());
      offset = piece->holds.end;
    }
  }

  // ---- What to keep

  SharedPiece add_piece(CachedFile& cached, Stretch holds, bool is_expected) {
    auto piece = std::make_shared<FetchedPiece>(FetchedPiece{holds, is_expected, reads_});
    cached.pieces.emplace(holds.end, piece);
    held_ += holds.size();
    return piece;
  }

  void drop(CachedFile& cached, const FetchedPiece& piece) {
    const auto found = cached.pieces.find(piece.holds.end);
    if (found == cached.pieces.end() || found->second.get() != &piece) return;
    held_ -= piece.holds.size();
    cached.pieces.erase(found);
  }

  static bool is_spent(const CachedFile& cached, const FetchedPiece& piece) {
    if (piece.holds.size() <= kSmallPiece) return false;
    return piece.is_expected ? !cached.expected.overlaps(piece.holds)
                             : piece.taken >= piece.holds.size();
  }

  [[nodiscard]] bool is_idle(u64 used) const { return reads_ - used > idle_after_; }

  /// Drops the pieces of more than `size` that no trail has come near for a while.
  void drop_idle(CachedFile& cached, u64 size) {
    std::erase_if(cached.pieces, [&](const auto& entry) {
      const FetchedPiece& piece = *entry.second;
      if (!piece.is_done || !is_idle(piece.used) || piece.holds.size() <= size) return false;
      held_ -= piece.holds.size();
      return true;
    });
  }

  bool make_room(u64 size) {
    if (held_ + size <= memory_) return true;
    for (auto& [file, cached] : files_) drop_idle(cached, 0);
    return held_ + size <= memory_;
  }

  // ---- Fetching

  void start_fetchers() {
    while (fetchers_ < connections_ && fetchers_ - busy_ < queue_.size()) {
      if (!start_in_pool([self = shared_from_this()] { self->fetch_all(); })) return;
      ++fetchers_;
    }
  }

  void fetch_all() {
    Lock lock(mutex_);
    while (!queue_.empty()) {
      ++busy_;
      fetch_next(lock);
      --busy_;
    }
    --fetchers_;
  }

  static std::exception_ptr try_to_fetch(const Fetchable& file, FetchedPiece* piece,
                                         const std::atomic<bool>& is_forgotten) try {
    const WhileWaiting waiting([&] {
      if (is_forgotten) fail(WM_CANCELLED, "stopped");
    });
    file.open();
    if (piece == nullptr) return nullptr;
    piece->bytes = std::make_unique_for_overwrite<std::uint8_t[]>(piece->holds.size());
    file.fetch(piece->holds.start, {piece->bytes.get(), piece->holds.size()});
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }

  /// A piece that fails is dropped, so that only those who wait for it hear of the failure.
  void fetch_next(Lock& lock) {
    const auto [file, piece] = std::move(queue_.front());
    queue_.pop_front();
    CachedFile& cached = files_.at(file);
    if (piece) piece->is_started = true;
    ++cached.fetches;
    lock.unlock();
    const std::exception_ptr error = try_to_fetch(*file, piece.get(), cached.is_forgotten);
    lock.lock();
    if (piece) {
      piece->error = error;
      piece->is_done = true;
      if (error) drop(cached, *piece);
    }
    --cached.fetches;
    changed_.notify_all();
  }

  void wait_for(const FetchedPiece& piece, Lock& lock) {
    constexpr std::chrono::milliseconds kPollEvery{50};
    while (!piece.is_done) {
      // The system has no thread to spare.
      if (fetchers_ == 0 && !queue_.empty()) fetch_next(lock);
      if (changed_.wait_for(lock, kPollEvery, [&] { return piece.is_done; })) break;
      lock.unlock();
      poll_while_waiting();
      lock.lock();
    }
    if (piece.error) std::rethrow_exception(piece.error);
  }

  const unsigned connections_;
  const u64 memory_;
  const u64 idle_after_;  // In reads. Every thread may be reading along a trail of its own.

  std::mutex mutex_;  // Guards all the rest, and the pieces but for their bytes.
  std::condition_variable changed_;
  std::map<const Fetchable*, CachedFile> files_;
  std::list<Trail> trails_;  // The latest first.
  std::deque<Request> queue_;
  u64 held_ = 0;  // The size of all pieces. Those that readers wait for may take it past memory_.
  u64 reads_ = 0;
  unsigned fetchers_ = 0;
  unsigned busy_ = 0;
};

ReadAhead::Cache& ReadAhead::cache() const {
  Holder& holder = holder_.get();
  std::call_once(holder.once,
                 [&] { holder.cache = std::make_shared<Cache>(connections_, memory_, readers_); });
  return *holder.cache;
}

void ReadAhead::keep_head(const Fetchable& file, Bytes bytes) const {
  cache().keep_head(file, bytes);
}

void ReadAhead::open_early(const Fetchable& file) const { cache().open_early(file); }

void ReadAhead::expect(const Fetchable& file, std::span<const wm_extent> extents) const {
  cache().expect(file, extents);
}

void ReadAhead::read(const Fetchable& file, u64 offset, Buffer into) const {
  for (u64 done = 0; done < into.size(); done += kLargestStep) {
    const u64 size = std::min(kLargestStep, into.size() - done);
    cache().read(file, offset + done, into.subspan(done, size));
  }
}

void ReadAhead::forget(const Fetchable& file) const { cache().forget(file); }

}  // namespace weightmill
