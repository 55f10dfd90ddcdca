#include "executor/pool.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

#include "os/float_mode.hpp"
#include "os/fork.hpp"

namespace weightmill {
namespace {

class Pool {
 public:
  bool start(std::function<void()> work) {
    std::unique_lock lock(mutex_);
    waiting_.push_back(std::move(work));
    if (waiting_.size() <= idle_) {
      lock.unlock();
      has_work_.notify_one();
      return true;
    }
    try {
      std::thread([this] { serve(); }).detach();
      ++idle_;
      return true;
    } catch (const std::system_error&) {
      waiting_.pop_back();
      return false;
    }
  }

 private:
  static constexpr std::chrono::seconds kPatience{2};

  void serve() {
    const DefaultFloatMode float_mode;
    std::unique_lock lock(mutex_);
    while (has_work_.wait_for(lock, kPatience, [this] { return !waiting_.empty(); })) {
      --idle_;
      {
        const std::function<void()> work = std::move(waiting_.front());
        waiting_.pop_front();
        lock.unlock();
        work();
      }
      lock.lock();
      ++idle_;
    }
    --idle_;
  }

  std::mutex mutex_;  // Guards all the rest.
  std::condition_variable has_work_;
  std::deque<std::function<void()>> waiting_;  // Never more than there are idle threads.
  std::size_t idle_ = 0;
};

// Never destroyed, because its threads may still wait while the process exits.
const auto* const kPool = new PerProcess<Pool>();

}  // namespace

bool start_in_pool(std::function<void()> work) { return kPool->get().start(std::move(work)); }

}  // namespace weightmill
