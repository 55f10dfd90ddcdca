#include "executor/executor.hpp"

#include <algorithm>
#include <system_error>

namespace weightmill {
namespace {

/// Runs `body` with the lock released, and returns what it threw.
template <class Body>
std::exception_ptr unlocked(std::unique_lock<std::mutex>& lock, const Body& body) {
  std::exception_ptr error;
  lock.unlock();
  try {
    body();
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  return error;
}

}  // namespace

Allowance fit(const Footprint& footprint, unsigned threads, u64 memory) {
  const u64 each = footprint.per_worker + footprint.per_task;
  if (memory < footprint.fixed + each) {
    fail(WM_ENVIRONMENT, "this work needs at least ", (footprint.fixed + each + kMiB - 1) / kMiB,
         " MiB of memory, and the limit is ", memory / kMiB, " MiB; raise it with --memory");
  }
  const u64 room = memory - footprint.fixed;
  const u64 workers = std::min<u64>(threads, room / std::max<u64>(each, 1));
  if (footprint.per_task == 0) return {static_cast<unsigned>(workers), 1024 * workers};
  // More tasks than this would only push their bytes out of the processor's cache.
  const u64 useful = workers == 1 ? 1 : 3 * workers;
  return {static_cast<unsigned>(workers),
          std::min(useful, (room - workers * footprint.per_worker) / footprint.per_task)};
}

Executor::Executor(Run& run, Stage& stage, const Footprint& footprint, u64 most_tasks)
    : run_(run),
      stage_(stage),
      allowance_(fit(footprint,
                     static_cast<unsigned>(std::clamp<u64>(most_tasks, 1, run.host.threads)),
                     run.host.memory)),
      own_workspace_(run.host) {}

Executor::~Executor() {
  {
    const Lock lock(mutex_);
    stopping_ = true;
  }
  run_.set_stopping(true);
  changed_.notify_all();
  for (std::thread& worker : workers_) worker.join();
  run_.set_stopping(false);
}

Task* Executor::next() {
  Lock lock(mutex_);
  if (std::exchange(front_is_out_, false)) {
    free_.push_back(std::move(window_.front()));
    window_.pop_front();
    changed_.notify_one();
  }
  for (;;) {
    if (const auto error = unlocked(lock, [&] { run_.report(); })) std::rethrow_exception(error);
    if (worker_error_) std::rethrow_exception(worker_error_);
    if (!window_.empty() && window_.front()->done) {
      if (window_.front()->error) std::rethrow_exception(window_.front()->error);
      front_is_out_ = true;
      return &window_.front()->task;
    }
    if (window_.empty() && exhausted_ && !admitting_) return nullptr;
    // Waking now and then lets the caller cancel while a pipe is silent.
    if (!step(lock, *own_workspace_)) changed_.wait_for(lock, std::chrono::milliseconds(100));
  }
}

bool Executor::step(Lock& lock, Workspace& workspace) {
  if (!lane_ready_.empty()) {
    pass_lane(lock);
  } else if (!exhausted_ && !admitting_ && window_.size() < allowance_.tasks) {
    admit_and_work(lock, workspace);
  } else {
    return false;
  }
  changed_.notify_all();
  return true;
}

void Executor::admit_and_work(Lock& lock, Workspace& workspace) {
  // The newest free slot's buffers are the likeliest to be in the cache.
  if (free_.empty()) free_.push_back(std::make_unique<Slot>());
  std::unique_ptr<Slot> owned = std::move(free_.back());
  free_.pop_back();
  Slot& slot = *owned;
  slot.task.lane.reset();
  slot.worked = slot.done = slot.waits_in_lane = false;
  slot.next_in_lane = nullptr;

  bool admitted = false;
  admitting_ = true;
  std::exception_ptr error = unlocked(lock, [&] { admitted = stage_.admit(slot.task); });
  admitting_ = false;
  if (!admitted) exhausted_ = true;
  if (!admitted && !error) return;
  window_.push_back(std::move(owned));
  if (error) return fail_slot(slot, error);

  if (slot.task.lane) {
    Slot*& tail = lane_tails_[*slot.task.lane];
    slot.waits_in_lane = tail != nullptr;
    if (tail != nullptr) tail->next_in_lane = &slot;
    tail = &slot;
  }
  add_worker();
  changed_.notify_one();

  error = unlocked(lock, [&] { stage_.work(slot.task, workspace); });
  if (error) return fail_slot(slot, error);
  slot.worked = true;
  slot.done = !slot.task.lane;
  if (slot.task.lane && !slot.waits_in_lane) lane_ready_.push_back(&slot);
}

void Executor::pass_lane(Lock& lock) {
  Slot& slot = *lane_ready_.front();
  lane_ready_.pop_front();
  const std::exception_ptr error = unlocked(lock, [&] { stage_.in_order(slot.task); });
  if (error) return fail_slot(slot, error);
  slot.done = true;
  if (Slot* next = slot.next_in_lane) {
    next->waits_in_lane = false;
    if (next->worked) lane_ready_.push_back(next);
  } else {
    lane_tails_.erase(*slot.task.lane);
  }
}

// Later tasks of the slot's lane never finish, and next() throws before it reaches them.
void Executor::fail_slot(Slot& slot, std::exception_ptr error) {
  slot.error = std::move(error);
  slot.done = true;
  exhausted_ = true;
}

void Executor::add_worker() {
  if (stopping_ || workers_.size() + 1 >= allowance_.workers) return;
  try {
    workers_.emplace_back([this] { work_until_stopped(); });
  } catch (const std::system_error&) {
    allowance_.workers = 1;  // The system allows no more threads: those that exist do the work.
  }
}

void Executor::work_until_stopped() {
  Lock lock(mutex_);
  try {
    const Host::Lease workspace(run_.host);
    bool may_work_ahead = true;
    while (!stopping_) {
      if (step(lock, *workspace)) continue;
      const bool lane_is_slowest = !admitting_ && !window_.empty() && window_.front()->worked &&
                                   !window_.front()->done && window_.size() >= allowance_.tasks;
      if (may_work_ahead && lane_is_slowest) {
        // A failure here is met again, in order, when the tasks get that far.
        may_work_ahead = false;
        unlocked(lock, [&] { may_work_ahead = stage_.work_ahead(*workspace); });
      } else {
        changed_.wait(lock);
        may_work_ahead = true;
      }
    }
  } catch (...) {
    // The executor's own bookkeeping ran out of memory, so a task may be lost: fail them all.
    exhausted_ = true;
    worker_error_ = std::current_exception();
    changed_.notify_all();
  }
}

void for_each_index(Run& run, u64 count, u64 memory_per_worker,
                    const std::function<void(u64, Workspace&)>& body) {
  struct Counter : Stage {
    Counter(u64 total, const std::function<void(u64, Workspace&)>& function)
        : end(total), call(function) {}
    bool admit(Task& task) override { return (task.ticket = next++) < end; }
    void work(Task& task, Workspace& workspace) override { call(task.ticket, workspace); }

    u64 next = 0;
    u64 end;
    const std::function<void(u64, Workspace&)>& call;
  } counter(count, body);

  if (count == 0) return;
  Executor executor(run, counter, {.per_worker = memory_per_worker}, count);
  while (executor.next() != nullptr) {
  }
}

}  // namespace weightmill
