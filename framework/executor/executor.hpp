// The ordered parallel executor. Tasks are admitted in output order, worked on by any thread and
// handed back in that order. The thread that takes the results is one of the workers.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

#include "executor/job.hpp"
#include "os/memory.hpp"

namespace weightmill {

/// Tasks are recycled, with their buffers.
struct Task {
  Range holds{};
  u64 ticket = 0;             ///< For the stage's own use.
  std::optional<u64> strand;  ///< The tasks of one strand pass in_order() one at a time.
  Block bytes;
};

/// Workers are numbered from 0, and a number is one thread's for as long as its executor lives.
class Stage {
 public:
  virtual ~Stage() = default;
  /// These two come before the first task and after the last.
  virtual void open_workers(unsigned /*count*/) {}
  virtual void close_workers() noexcept {}
  /// Describes the next task, or returns false. Calls never overlap.
  virtual bool admit(Task& task) = 0;
  virtual void work_as(unsigned worker, Task& task) = 0;
  virtual void in_order(Task& /*task*/) {}
  /// Offers a worker that a strand keeps waiting. Returns false if there is no use for it.
  virtual bool work_ahead_as(unsigned /*worker*/) { return false; }
};

/// The most memory that a stage takes.
struct Footprint {
  u64 fixed = 0;
  u64 per_worker = 0;
  u64 per_task = 0;
};

/// More tasks than this would only push their bytes out of the processor's cache.
inline constexpr u64 kTasksPerWorker = 3;

struct Allowance {
  unsigned workers;
  u64 tasks;
};

/// As many workers and tasks in flight as fit `memory`. Fails if one of each does not.
Allowance fit(const Footprint& footprint, unsigned threads, u64 memory);
/// The limit less what transfers take, but never so much less that the work could not be done.
u64 memory_for(const Footprint& footprint, const Resources& resources);

class Executor {
 public:
  Executor(Job& job, Stage& stage, const Footprint& footprint, u64 most_tasks = UINT64_MAX);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor();

  /// The next finished task, valid until the next call, or null after the last. Throws the first
  /// failure in output order.
  Task* next();

  /// Has some worker make a call, before it takes another task. These two are for the thread that
  /// calls next(), which does not end before the last errand.
  void delegate(std::function<void()> errand);
  /// Helps with the errands until all are done, and throws any failure.
  void finish_errands();

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Slot {
    Task task;
    bool worked = false;
    bool done = false;
    bool waits_in_strand = false;
    Slot* next_in_strand = nullptr;
    std::exception_ptr error;
  };

  void work_until_stopped(unsigned worker);
  /// Does one piece of work, with the lock released meanwhile. False if there is none.
  bool step(Lock& lock, unsigned worker);
  void admit_and_work(Lock& lock, unsigned worker);
  void pass_strand(Lock& lock);
  void run_errand(Lock& lock);
  [[nodiscard]] bool strand_is_slowest() const;
  bool work_ahead(Lock& lock, unsigned worker);
  void add_worker();
  /// Tells the caller's thread, and one idle worker, who will tell the next if it finds work.
  void announce();
  void fail_slot(Slot& slot, std::exception_ptr error);

  Job& job_;
  Stage& stage_;
  Allowance allowance_;

  std::mutex mutex_;  // Guards all that follows.
  std::condition_variable for_caller_;
  std::condition_variable for_workers_;
  std::deque<std::unique_ptr<Slot>> window_;  // In output order.
  std::vector<std::unique_ptr<Slot>> free_;
  std::deque<Slot*> strand_ready_;
  std::map<u64, Slot*> strand_tails_;
  std::deque<std::function<void()>> errands_;
  u64 unfinished_errands_ = 0;
  unsigned started_ = 1;  // Workers, with the caller's thread as number 0.
  unsigned running_ = 0;  // Of those, the pool's that have not left yet.
  std::exception_ptr worker_error_;
  bool front_is_out_ = false;
  bool admitting_ = false;
  bool exhausted_ = false;
  bool stopping_ = false;
};

}  // namespace weightmill
