// Turns a planned chunk's bytes into its record: the rule, any trials, and the check.
#pragma once

#include "input/base_model.hpp"
#include "planner/plan.hpp"

namespace weightmill {

class ChunkEncoder {
 public:
  /// All four must outlive it. `base` may be null.
  ChunkEncoder(const Recipe& recipe, const Plan& plan, const Input& input, const BaseModel* base)
      : recipe_(recipe), plan_(plan), input_(input), base_(base) {}

  /// What the base lends to a chunk, if it has anything and a rule would borrow it. The bytes come
  /// from `arena`.
  struct Borrowed {
    std::optional<Loan> loan;
    Bytes bytes;
  };
  Borrowed borrow(const PlannedChunk& chunk, Arena& arena, Workspace& workspace) const;

  /// Any number of threads may encode at once. Returns the rule that made the record, if any did.
  const Rule* encode(const PlannedChunk& chunk, Bytes bytes, const Borrowed& borrowed, Check check,
                     Workspace& workspace, Block& record) const;

  /// What one thread takes to borrow and encode, besides the chunk and its record.
  [[nodiscard]] u64 memory(Host& host) const;

 private:
  [[nodiscard]] std::vector<const Rule*> trials_of(const Span& span) const;
  [[nodiscard]] std::vector<LentRange> lent_ranges(const PlannedChunk& chunk) const;

  const Recipe& recipe_;
  const Plan& plan_;
  const Input& input_;
  const BaseModel* base_;
};

}  // namespace weightmill
