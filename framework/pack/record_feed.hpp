// Gives the records of a pack in order, and the manifest and summary that go around them.
#pragma once

#include "model/feed/feed.hpp"
#include "pack/chunk_encoder.hpp"
#include "pack/kept_records.hpp"
#include "pack/ledger.hpp"

namespace weightmill {

class RecordFeed : public Records, private CoderStage {
 public:
  RecordFeed(const Recipe& recipe, Input& input, const Bases& bases, std::optional<Volume> volume,
             u64 fixed_memory, Run& run);

  std::optional<Piece> next() override;
  Bytes manifest() override;
  /// Finishes the input, and gives its files their digests.
  Bytes summary() override;
  [[nodiscard]] bool has_given_all() const override {
    return !manifest_.empty() && !summary_.empty() && kept_.is_empty();
  }

  /// Takes out the oldest records that it keeps, once those before them are written.
  std::vector<RecordRun> take_kept(u64 count);
  /// Has some worker make a call. The summary comes only after all have ended.
  void delegate(std::function<void()> errand);

 private:
  struct Held {
    Borrowed borrowed;
    RecordBytes record;
  };

  bool admit(Task& task) override;
  void work(Task& task, Workspace& workspace) override;
  void in_order(Task& task) override;
  bool work_ahead(Workspace& workspace) override;

  u64 hash_samples();
  Footprint choose_footprint(const wm_writer& writer, u64 fixed_memory);
  Held& held_by(const Task& task);

  Input& input_;
  Run& run_;
  Plan plan_;
  ChunkEncoder encoder_;
  Digests digests_;
  u64 next_chunk_ = 0;
  std::atomic<u64> current_file_ = 0;
  Ledger ledger_;
  bool lets_go_;
  std::optional<Slabs> slabs_;  // Set if it keeps records.
  KeptRecords kept_;
  std::map<const Task*, Held> held_;  // Each is used by whoever has its task.
  std::mutex held_mutex_;             // Guards the map alone.
  std::vector<std::uint8_t> manifest_;
  std::vector<std::uint8_t> summary_;
  std::optional<Executor> executor_;  // Last, so that its threads stop first. Empty at the end.
};

}  // namespace weightmill
