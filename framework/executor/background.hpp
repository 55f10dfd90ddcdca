// Calls that spend their time waiting for a device. Each gets a thread of the pool, which is not
// counted among the workers, so that no worker waits with it.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

namespace weightmill {

/// Any thread may use it.
class Background {
 public:
  explicit Background(unsigned most_calls) : most_calls_(most_calls) {}
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  /// Waits for the calls under way.
  ~Background();

  /// Waits while too many are under way. Once a call has failed, it throws that failure instead.
  void start(std::function<void()> call);
  /// Waits for the calls under way, and throws the first failure.
  void finish();

 private:
  void run(std::function<void()>& call);

  const unsigned most_calls_;
  std::mutex mutex_;  // Guards all that follows.
  std::condition_variable ended_;
  unsigned running_ = 0;
  std::exception_ptr error_;
};

}  // namespace weightmill
