#include "executor/background.hpp"

#include <memory>
#include <utility>

#include "executor/pool.hpp"

namespace weightmill {

Background::~Background() {
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [this] { return running_ == 0; });
}

void Background::start(std::function<void()> call) {
  const auto shared = std::make_shared<std::function<void()>>(std::move(call));
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [this] { return running_ < most_calls_; });
  if (error_) std::rethrow_exception(error_);
  ++running_;
  lock.unlock();
  bool has_thread = false;
  try {
    has_thread = start_in_pool([this, shared] { run(*shared); });
  } catch (const std::bad_alloc&) {
    has_thread = false;
  }
  if (!has_thread) run(*shared);
}

void Background::run(std::function<void()>& call) {
  std::exception_ptr error;
  try {
    // What it holds is let go before anyone learns that it has ended.
    std::exchange(call, nullptr)();
  } catch (...) {
    error = std::current_exception();
  }
  const std::scoped_lock lock(mutex_);
  if (!error_) error_ = error;
  error = nullptr;
  --running_;
  ended_.notify_all();
}

void Background::finish() {
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [this] { return running_ == 0; });
  if (error_) std::rethrow_exception(error_);
}

}  // namespace weightmill
