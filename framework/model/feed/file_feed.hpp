// Gives every file whole and in order, several side by side, and hashes them on the way.
#pragma once

#include "model/feed/digests.hpp"
#include "model/feed/feed.hpp"

namespace weightmill {

class FileFeed : public Feed, private CoderStage {
 public:
  struct Rules {
    Digests::Purpose purpose = Digests::Purpose::kCheck;
    u64 fixed_memory = 0;
    u64 memory_per_worker = 0;
    /// Nothing will read the files again, so those of a large job need not stay cached.
    bool is_last_pass = false;
    /// Looks at each piece, on any thread. It may throw.
    std::function<void(const Range&, Bytes, Workspace&)> examine = {};
    /// Damage then fails its file alone: see failures().
    bool tolerant = false;
    std::vector<bool> only = {};  ///< The files to read; all if empty.
  };

  FileFeed(const Input& input, Rules rules, Run& run);

  std::optional<Piece> next() override;
  /// Takes any pieces that are left, then finishes the input and checks the digests.
  void drain();

  /// After drain().
  [[nodiscard]] const std::vector<std::optional<Digest>>& digests() const { return results_; }
  /// The first damage in each file that had any.
  [[nodiscard]] const std::map<u64, std::string>& failures() const { return failures_; }

 private:
  bool admit(Task& task) override;
  void work(Task& task, Workspace& workspace) override;
  void in_order(Task& task) override;

  [[nodiscard]] bool is_read(u64 file) const { return rules_.only.empty() || rules_.only[file]; }
  /// Runs `body` unless the file has failed before this offset.
  bool attempt(u64 file, u64 offset, const std::function<void()>& body);

  const Input& input_;
  Rules rules_;
  Run& run_;
  Digests digests_;
  std::vector<std::optional<Digest>> results_;
  bool lets_go_;
  u64 strands_;
  u64 next_file_ = 0;
  std::deque<std::pair<u64, u64>> open_;  // Files in progress, each with its next offset.
  std::mutex failures_mutex_;
  std::map<u64, std::string> failures_;
  std::map<u64, u64> failed_at_;
  Executor executor_;  // Last, so that its threads stop first.
};

/// Reads the marked files, if there are any, only to check their digests.
void check_digests(const Input& input, std::vector<bool> files, u64 fixed_memory, Run& run);

}  // namespace weightmill
