#include "executor/executor.hpp"

#include <algorithm>

#include "executor/pool.hpp"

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
  const u64 useful = workers == 1 ? 1 : kTasksPerWorker * workers;
  return {static_cast<unsigned>(workers),
          std::min(useful, (room - workers * footprint.per_worker) / footprint.per_task)};
}

u64 memory_for(const Footprint& footprint, const Resources& resources) {
  const u64 least = footprint.fixed + footprint.per_worker + footprint.per_task;
  const u64 left = resources.memory - std::min<u64>(resources.memory, resources.transfer_memory);
  return std::max(left, std::min(least, resources.memory));
}

Executor::Executor(Job& job, Stage& stage, const Footprint& footprint, u64 most_tasks)
    : job_(job),
      stage_(stage),
      allowance_(fit(footprint,
                     static_cast<unsigned>(std::clamp<u64>(most_tasks, 1, job.resources.threads)),
                     memory_for(footprint, job.resources))) {
  const u64 planned = footprint.fixed + allowance_.workers * footprint.per_worker +
                      allowance_.tasks * footprint.per_task;
  job.resources.workers = allowance_.workers;
  job.resources.spare_memory = std::max(memory_for(footprint, job.resources), planned) - planned;
  stage.open_workers(allowance_.workers);
}

Executor::~Executor() {
  Lock lock(mutex_);
  stopping_ = true;
  job_.set_stopping(true);
  for_workers_.notify_all();
  for_caller_.wait(lock, [this] { return running_ == 0; });
  job_.set_stopping(false);
  stage_.close_workers();
}

Task* Executor::next() {
  Lock lock(mutex_);
  if (std::exchange(front_is_out_, false)) {
    free_.push_back(std::move(window_.front()));
    window_.pop_front();
    for_workers_.notify_one();
  }
  for (bool may_work_ahead = true;;) {
    if (const auto error = unlocked(lock, [&] { job_.report(); })) std::rethrow_exception(error);
    if (worker_error_) std::rethrow_exception(worker_error_);
    if (!window_.empty() && window_.front()->done) {
      if (window_.front()->error) std::rethrow_exception(window_.front()->error);
      front_is_out_ = true;
      return &window_.front()->task;
    }
    if (window_.empty() && exhausted_ && !admitting_ && unfinished_errands_ == 0) return nullptr;
    if (step(lock, 0)) continue;
    if (may_work_ahead && strand_is_slowest()) {
      may_work_ahead = work_ahead(lock, 0);
    } else {
      // Waking now and then lets the caller cancel while a pipe is silent.
      for_caller_.wait_for(lock, std::chrono::milliseconds(100));
    }
  }
}

void Executor::delegate(std::function<void()> errand) {
  const Lock lock(mutex_);
  errands_.push_back(std::move(errand));
  ++unfinished_errands_;
  for_workers_.notify_one();
}

void Executor::finish_errands() {
  Lock lock(mutex_);
  while (unfinished_errands_ != 0 && !worker_error_) {
    errands_.empty() ? for_caller_.wait(lock) : run_errand(lock);
  }
  if (worker_error_) std::rethrow_exception(worker_error_);
}

void Executor::run_errand(Lock& lock) {
  std::function<void()> errand = std::move(errands_.front());
  errands_.pop_front();
  const std::exception_ptr error = unlocked(lock, [&] { std::exchange(errand, nullptr)(); });
  --unfinished_errands_;
  if (error && !worker_error_) worker_error_ = error;
}

bool Executor::strand_is_slowest() const {
  return !admitting_ && !window_.empty() && window_.front()->worked && !window_.front()->done &&
         window_.size() >= allowance_.tasks;
}

// A failure here is met again, in order, when the tasks get that far.
bool Executor::work_ahead(Lock& lock, unsigned worker) {
  bool was_of_use = false;
  unlocked(lock, [&] { was_of_use = stage_.work_ahead_as(worker); });
  if (was_of_use) for_workers_.notify_one();
  return was_of_use;
}

void Executor::announce() {
  for_caller_.notify_one();
  for_workers_.notify_one();
}

bool Executor::step(Lock& lock, unsigned worker) {
  if (!strand_ready_.empty()) {
    pass_strand(lock);
  } else if (!errands_.empty()) {
    run_errand(lock);
  } else if (!exhausted_ && !admitting_ && window_.size() < allowance_.tasks) {
    admit_and_work(lock, worker);
  } else {
    return false;
  }
  announce();
  return true;
}

void Executor::admit_and_work(Lock& lock, unsigned worker) {
  // The newest free slot's buffers are the likeliest to be in the cache.
  if (free_.empty()) free_.push_back(std::make_unique<Slot>());
  std::unique_ptr<Slot> owned = std::move(free_.back());
  free_.pop_back();
  Slot& slot = *owned;
  slot.task.strand.reset();
  slot.worked = slot.done = slot.waits_in_strand = false;
  slot.next_in_strand = nullptr;

  bool admitted = false;
  admitting_ = true;
  std::exception_ptr error = unlocked(lock, [&] { admitted = stage_.admit(slot.task); });
  admitting_ = false;
  if (!admitted) exhausted_ = true;
  if (!admitted && !error) return;
  window_.push_back(std::move(owned));
  if (error) return fail_slot(slot, error);

  if (slot.task.strand) {
    Slot*& tail = strand_tails_[*slot.task.strand];
    slot.waits_in_strand = tail != nullptr;
    if (tail != nullptr) tail->next_in_strand = &slot;
    tail = &slot;
  }
  add_worker();
  announce();

  error = unlocked(lock, [&] { stage_.work_as(worker, slot.task); });
  if (error) return fail_slot(slot, error);
  slot.worked = true;
  slot.done = !slot.task.strand;
  if (slot.task.strand && !slot.waits_in_strand) strand_ready_.push_back(&slot);
}

void Executor::pass_strand(Lock& lock) {
  Slot& slot = *strand_ready_.front();
  strand_ready_.pop_front();
  const std::exception_ptr error = unlocked(lock, [&] { stage_.in_order(slot.task); });
  if (error) return fail_slot(slot, error);
  slot.done = true;
  if (Slot* next = slot.next_in_strand) {
    next->waits_in_strand = false;
    if (next->worked) strand_ready_.push_back(next);
  } else {
    strand_tails_.erase(*slot.task.strand);
  }
}

// Later tasks of the slot's strand never finish, and next() throws before it reaches them.
void Executor::fail_slot(Slot& slot, std::exception_ptr error) {
  slot.error = std::move(error);
  slot.done = true;
  exhausted_ = true;
}

void Executor::add_worker() {
  if (stopping_ || started_ >= allowance_.workers) return;
  if (!start_in_pool([this, worker = started_] { work_until_stopped(worker); })) {
    allowance_.workers = started_;  // Those that exist do the work.
    return;
  }
  ++started_;
  ++running_;
}

void Executor::work_until_stopped(unsigned worker) {
  const WhileWaiting waiting([this] {
    const Lock lock(mutex_);
    if (stopping_) fail(WM_CANCELLED, "stopped");
  });
  Lock lock(mutex_);
  try {
    bool may_work_ahead = true;
    while (!stopping_) {
      if (step(lock, worker)) continue;
      if (may_work_ahead && strand_is_slowest()) {
        may_work_ahead = work_ahead(lock, worker);
      } else {
        for_workers_.wait(lock);
        may_work_ahead = true;
      }
    }
  } catch (...) {
    // The executor's own bookkeeping ran out of memory, so a task may be lost: fail them all.
    exhausted_ = true;
    worker_error_ = std::current_exception();
  }
  --running_;
  for_caller_.notify_one();
}

}  // namespace weightmill
