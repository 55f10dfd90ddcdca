// Options as C sets them, and one call's use of them.
#pragma once

#include <chrono>
#include <map>

#include "api/c/boundary.hpp"

struct weightmill_memory {
  weightmill::MemoryFiles files;
};

struct weightmill_options {
  std::map<std::string, std::vector<std::string>, std::less<>> values;
  std::optional<std::vector<weightmill::TensorDigest>> digests;
  std::optional<weightmill::MemoryFiles> memory_files;
  std::uint32_t kinds = 0;
  weightmill_listener listener = nullptr;
  void* user = nullptr;
  std::exception_ptr mistake;  ///< The first that was made in setting them.
};

namespace weightmill::c {

/// Hands out the options of one call, and while it lives sends this thread's events to their
/// listener. Take every key that the call knows, and then refuse_the_rest().
class Call {
 public:
  Call(const char* function, const weightmill_options* options);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  std::vector<std::string> list(std::string_view key);
  std::string text(std::string_view key, const std::string& otherwise = "");
  std::uint64_t number(std::string_view key);
  bool flag(std::string_view key);
  std::optional<Share> share(std::string_view key);
  std::optional<std::vector<TensorDigest>> digests();
  /// The plugin folders, and the callbacks that reach the listener.
  Options plugin_options();
  /// Those, and the base, threads and memory.
  Options work_options();
  /// All that the calls which open inputs share.
  Options host_options();
  void refuse_the_rest() const;

 private:
  using Clock = std::chrono::steady_clock;

  void send(std::uint32_t kind, const char* text, std::uint64_t done, std::uint64_t total);
  void report(const Progress& now);

  const char* function_;
  weightmill_options left_;
  Call* outer_;  ///< A listener may call the library again.
  bool is_cancelled_ = false;
  std::string phase_;
  std::uint64_t done_ = 0;
  Clock::time_point reported_ = Clock::now();
};

}  // namespace weightmill::c
