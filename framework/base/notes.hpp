#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace weightmill {

/// Sentences for the user. Any thread may add one; each is handed on once.
class Notes {
 public:
  void add(const std::string& sentence) {
    const std::scoped_lock lock(mutex_);
    if (seen_.insert(sentence).second) fresh_.push_back(sentence);
    has_fresh_ = !fresh_.empty();
  }
  /// For damage in a file that the work goes on with.
  void tolerate(const std::string& damage) {
    add("warning: " + damage + "; its bytes are taken as they are");
  }
  std::vector<std::string> take() {
    // Every read comes here, and a fork beside it would leave the lock held for ever.
    if (!has_fresh_) return {};
    const std::scoped_lock lock(mutex_);
    has_fresh_ = false;
    return std::exchange(fresh_, {});
  }

 private:
  std::mutex mutex_;
  std::set<std::string> seen_;
  std::vector<std::string> fresh_;
  std::atomic<bool> has_fresh_ = false;
};

}  // namespace weightmill
