// What a piece of work may use, and its link to whoever asked for it.
#pragma once

#include <weightmill/weightmill.hpp>

#include <atomic>
#include <thread>

#include "base/common.hpp"
#include "base/notes.hpp"
#include "executor/waiting.hpp"

namespace weightmill {

/// Any thread may use it.
struct Resources {
  explicit Resources(const Options& options);

  /// Whether a job of this size would push much else out of the system's cache of files.
  [[nodiscard]] bool is_large(u64 bytes) const { return bytes > memory / 4; }

  Notes notes;
  unsigned threads;
  u64 memory;
  Check check;
  /// The part of `memory` that remote storages take for their transfers.
  std::atomic<u64> transfer_memory = 0;
  /// What the latest executor made of the two limits. Caches size themselves by these.
  std::atomic<unsigned> workers = 1;
  std::atomic<u64> spare_memory = 0;
};

/// Progress, notes and cancellation.
class Job {
 public:
  /// Both must outlive it.
  Job(Resources& shared, const Options& options) : resources(shared), options_(options) {}

  /// Runs `body`, and hands on the notes that are left whether it fails or not.
  template <class Body>
  auto perform(const Body& body) {
    const WhileWaiting waiting([this] { report(); });
    try {
      auto result = body();
      deliver_notes();
      return result;
    } catch (const Error&) {
      deliver_notes();
      throw;
    }
  }

  void begin(const char* phase, u64 total);
  /// Any thread may advance, report and poll.
  void advance(u64 bytes) { done_ += bytes; }
  /// On the caller's thread, calls the caller's functions, which may throw.
  void report();
  /// Reports, and fails if the workers are being stopped.
  void poll();
  void set_stopping(bool stopping) { stopping_ = stopping; }

  Resources& resources;

 private:
  void deliver_notes();

  const Options& options_;
  std::thread::id caller_ = std::this_thread::get_id();
  const char* phase_ = "reading";
  u64 total_ = 0;
  std::atomic<u64> done_ = 0;
  std::atomic<bool> stopping_ = false;
};

}  // namespace weightmill
