#include "mount/read_server.hpp"

#include <algorithm>

#include "executor/executor.hpp"
#include "executor/pool.hpp"
#include "executor/waiting.hpp"

namespace weightmill {
namespace {

constexpr u64 kSmallPiece = 256 * kKiB;  // Neighbouring runs are joined up to this size.
constexpr u64 kAheadPerWorker = 4;
// The kernel keeps what it was given, so ours is only for what it has not asked for yet.
constexpr u64 kMostKeptBytes = 256 * kMiB;
// libfuse's buffer, and the reads that span pieces.
constexpr u64 kRequestBytes = 4 * kMiB;

}  // namespace

// A thread holds one block at a time, so with a block more than there are threads, one is free.
ReadServer::Shares ReadServer::share_out(const std::vector<Shown>& all, Host& host) {
  u64 block = 0;
  u64 per_worker = 0;
  for (const Shown& shown : all) {
    block = std::max(block, shown.input.largest_run());
    per_worker = std::max(per_worker, shown.input.read_memory());
  }
  const Footprint footprint{kRequestBytes + 2 * block, per_worker, block};
  const u64 memory = memory_for(footprint, host);
  const unsigned workers = fit(footprint, host.threads, memory).workers;
  const u64 room = memory - kRequestBytes - workers * per_worker;
  const u64 useful = std::max(kMostKeptBytes / block, 2 * kAheadPerWorker * workers);
  const u64 blocks = std::min(room / block, useful);
  host.workers = workers;
  host.spare_memory = room - blocks * block;
  return {workers, blocks};
}

ReadServer::ReadServer(const std::vector<Shown>& all, const Tree& tree, Host& host)
    : tree_(tree),
      host_(host),
      shares_(share_out(all, host)),
      foresight_(std::min(kAheadPerWorker * shares_.workers, shares_.blocks / 2)) {
  const Lock lock(mutex_);
  add_worker();
  if (workers_ == 0) fail(WM_ENVIRONMENT, "cannot start a thread");
}

ReadServer::~ReadServer() {
  Lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
  changed_.wait(lock, [&] { return workers_ == 0; });
}

MountResult ReadServer::result() {
  const Lock lock(mutex_);
  return result_;
}

void ReadServer::read(FuseRead request) {
  Lock lock(mutex_);
  try {
    const Key first = key_at(request.node, request.offset);
    const Key last = key_at(request.node, request.offset + request.size - 1);
    for (Key key = first; key <= last; ++key.second) decode_ahead_of(key);
  } catch (const Error& error) {
    return fail_reads(1, error);
  }
  advance({std::move(request)}, lock);
}

const std::vector<u64>& ReadServer::cuts_of(u64 node) {
  if (const auto found = cuts_.find(node); found != cuts_.end()) return found->second;
  const auto [input, file] = tree_.content(node);
  std::vector<u64> cuts{0};
  for (u64 end = 0; end < input->catalog.files[file].size;) {
    end += input->run_length(file, end);
    if (cuts.size() > 1 && end - cuts[cuts.size() - 2] <= kSmallPiece) cuts.pop_back();
    cuts.push_back(end);
  }
  return cuts_[node] = std::move(cuts);
}

ReadServer::Key ReadServer::key_at(u64 node, u64 offset) {
  const std::vector<u64>& cuts = cuts_of(node);
  return {node, std::ranges::upper_bound(cuts, offset) - cuts.begin() - 1};
}

ReadServer::Pieces::iterator ReadServer::add_piece(Pieces& queue, Key key) {
  const std::vector<u64>& cuts = cuts_of(key.first);
  Pieces made;
  made.push_back({key, cuts[key.second], cuts[key.second + 1] - cuts[key.second]});
  const auto piece = by_key_[key] = made.begin();
  queue.splice(queue.end(), made);
  if (wanted_.size() + ahead_.size() > idle_) add_worker();
  changed_.notify_one();
  return piece;
}

void ReadServer::decode_ahead_of(Key key) {
  const u64 count = foresight_.pieces_after(key.first, key.second);
  const u64 last = std::min<u64>(key.second + count, cuts_of(key.first).size() - 2);
  // More would push out what was decoded ahead before it is read.
  while (++key.second <= last && ahead_.size() < shares_.blocks / 2) {
    if (!by_key_.contains(key)) add_piece(ahead_, key);
  }
}

void ReadServer::advance(Read read, Lock& lock) {
  for (;;) {
    const Key key = key_at(read.request.node, read.request.offset + read.gathered.size());
    const auto found = by_key_.find(key);
    const auto piece = found != by_key_.end() ? found->second : add_piece(ahead_, key);
    if (piece->state == Piece::State::kDecoded) {
      if (take_from(piece, read, lock)) return;
      continue;
    }
    const bool was_ahead = piece->state == Piece::State::kQueued && piece->parked.empty();
    piece->parked.push_back(std::move(read));
    if (was_ahead) wanted_.splice(wanted_.end(), ahead_, piece);
    return;
  }
}

bool ReadServer::take_from(Pieces::iterator piece, Read& read, Lock& lock) {
  const FuseRead& request = read.request;
  const u64 skipped = request.offset + read.gathered.size() - piece->offset;
  const u64 missing = request.size - read.gathered.size();
  const Bytes bytes =
      piece->bytes.bytes().subspan(skipped, std::min(missing, piece->size - skipped));
  const bool is_whole = bytes.size() == request.size;
  const bool is_last = bytes.size() == missing;
  if (!is_whole) read.gathered.reserve(request.size);
  ++piece->users;
  lock.unlock();
  if (!is_whole) read.gathered.insert(read.gathered.end(), bytes.begin(), bytes.end());
  if (is_last) request.reply->give(is_whole ? bytes : Bytes(read.gathered));
  lock.lock();
  --piece->users;
  piece->given += bytes.size();
  decoded_.splice(piece->given >= piece->size ? decoded_.begin() : decoded_.end(), decoded_, piece);
  return is_last;
}

void ReadServer::add_worker() {
  if (workers_ < shares_.workers && start_in_pool([this] { work(); })) {
    ++workers_;
    ++idle_;
  }
}

void ReadServer::work() {
  const WhileWaiting waiting([this] {
    const Lock lock(mutex_);
    if (stopping_) fail(WM_CANCELLED, "stopped");
  });
  Lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return stopping_ || !wanted_.empty() || !ahead_.empty(); });
    if (stopping_) break;
    Pieces& queue = wanted_.empty() ? ahead_ : wanted_;
    decoding_.splice(decoding_.end(), queue, queue.begin());
    --idle_;
    try {
      decode(std::prev(decoding_.end()), lock);
    } catch (const std::bad_alloc&) {  // The reads that were dropped have got EIO.
      result_.status = result_.status != WM_OK ? result_.status : WM_ENVIRONMENT;
    }
    ++idle_;
  }
  --workers_;
  changed_.notify_all();
}

void ReadServer::decode(Pieces::iterator piece, Lock& lock) {
  piece->state = Piece::State::kDecoding;
  piece->bytes = free_block();
  lock.unlock();
  const std::optional<Error> failure = fill(*piece);
  lock.lock();
  std::list<Read> reads = std::move(piece->parked);
  if (failure) {
    by_key_.erase(piece->key);
    decoding_.erase(piece);
    if (!reads.empty()) fail_reads(reads.size(), *failure);
    return;
  }
  piece->state = Piece::State::kDecoded;
  decoded_.splice(decoded_.end(), decoding_, piece);
  for (Read& read : reads) advance(std::move(read), lock);
}

std::optional<Error> ReadServer::fill(Piece& piece) {
  const auto [input, file] = tree_.content(piece.key.first);
  try {
    const Host::Lease workspace(host_);
    input->read(file, piece.offset, piece.bytes.resize(piece.size), *workspace);
    input->require_unchanged(file);
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& error) {
    return Error(WM_ENVIRONMENT, cat(input->show(file), ": ", error.what()));
  }
}

// A piece that the kernel has is dropped at once, so reading forwards touches little memory.
Block ReadServer::free_block() {
  const bool is_full = decoding_.size() + decoded_.size() > shares_.blocks;
  const auto oldest = std::ranges::find(decoded_, 0U, &Piece::users);
  if (oldest == decoded_.end() || (!is_full && oldest->given < oldest->size)) return {};
  Block block = std::move(oldest->bytes);
  by_key_.erase(oldest->key);
  decoded_.erase(oldest);
  return block;
}

void ReadServer::fail_reads(u64 count, const Error& error) {
  if (result_.status == WM_OK) result_.status = error.status();
  result_.failed_reads += count;
  host_.notes.add(cat("warning: a read fails: ", error.what()));
}

}  // namespace weightmill
