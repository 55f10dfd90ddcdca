#pragma once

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
  }
  std::vector<std::string> take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(fresh_, {});
  }

 private:
  std::mutex mutex_;
  std::set<std::string> seen_;
  std::vector<std::string> fresh_;
};

}  // namespace weightmill
