// Runs rules on one chunk, one after another, and keeps the best record.
#pragma once

#include "program/coder.hpp"
#include "program/recipe.hpp"

namespace weightmill {

class Contest {
 public:
  /// `own` is the rule that matched the chunk. A record of `sure_size` or less ends the contest.
  /// `record` must be open.
  Contest(Coder& coder, const Rule* own, double sure_size, RecordBytes& record)
      : coder_(coder), frame_(coder.streams()), own_(own), sure_size_(sure_size), record_(record) {}

  /// A null rule stores the chunk. `data` must outlive the contest.
  void enter(const Rule* rule, const ChunkData& data);
  /// Decodes the record and compares it with the chunk.
  void check() const;

  [[nodiscard]] const Rule* winner() const { return winner_; }
  /// The size to beat.
  [[nodiscard]] u64 least() const { return least_; }
  [[nodiscard]] bool is_settled() const { return static_cast<double>(least_) <= sure_size_; }
  /// Whether the best record so far ends with that step's plugin.
  [[nodiscard]] bool is_led_by(const Step& step) const {
    return step.settings.plugin().name == last_step_;
  }
  /// Whether the chunk holds so `little` that a sample would see next to none of it.
  [[nodiscard]] bool defies_forecasts(u64 little) const;

 private:
  Coder& coder_;
  /// A winner's streams outlast the check, so that a decoder cannot pass on what they hold.
  Arena::Frame frame_;
  const Rule* own_;
  double sure_size_;
  RecordBytes& record_;
  const Rule* winner_ = nullptr;
  const ChunkData* winners_data_ = nullptr;
  std::string last_step_;  // Of the winner.
  std::optional<u64> checksum_;
  u64 least_ = UINT64_MAX;
  u64 own_size_ = UINT64_MAX;
};

}  // namespace weightmill
