// Turns a planned chunk's bytes into its record: the rule, any trials, and the check.
#pragma once

#include "pack/contest.hpp"
#include "pack/forecast.hpp"
#include "pack/loans.hpp"
#include "pack/plan.hpp"

namespace weightmill {

class ChunkEncoder {
 public:
  /// All three must outlive it.
  ChunkEncoder(const Recipe& recipe, const Plan& plan, const Input& input)
      : recipe_(recipe), plan_(plan), input_(input), input_bytes_(input.catalog.total_bytes()) {}

  /// What its relation lends to a chunk, or the chunks that it repeats. Otherwise what the base
  /// has, if a rule would borrow it.
  [[nodiscard]] Wants wants(const PlannedChunk& chunk) const;
  void borrow(const PlannedChunk& chunk, Borrowed& into, Workspace& workspace) const {
    into.fetch(wants(chunk), input_, plan_.base, workspace);
  }

  /// Any number of threads may encode at once. Returns the rule that made the record, if any did.
  const Rule* encode(const PlannedChunk& chunk, Bytes bytes, const Borrowed& borrowed, Check check,
                     Workspace& workspace, RecordBytes& record) const;

  /// The most that one chunk borrows.
  [[nodiscard]] u64 loan_memory() const;
  /// What one thread takes to borrow and encode, besides the chunk, its loans and its record.
  /// `besides` is the least that the rest of the work takes. Most trials end at a glance, so a
  /// limit that lacks room only for them gets a warning, and the result is what it leaves.
  [[nodiscard]] u64 memory(Host& host, u64 besides) const;

 private:
  [[nodiscard]] u64 most_memory(Host& host, bool with_trials) const;
  [[nodiscard]] std::vector<const Rule*> trials_of(const Span& span) const;
  [[nodiscard]] SizeForecast forecast_for(const Stream& chunk, const Rule& rule,
                                          const Contest& contest, Arena& scratch) const;
  [[nodiscard]] std::vector<Slice> counterparts(const PlannedChunk& chunk) const;

  const Recipe& recipe_;
  const Plan& plan_;
  const Input& input_;
  u64 input_bytes_;
};

}  // namespace weightmill
