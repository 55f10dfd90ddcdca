// What the summary says of the records, gathered as they pass in order.
#pragma once

#include "model/feed/digests.hpp"
#include "pack/loans.hpp"
#include "pack/plan.hpp"

namespace weightmill {

class Ledger {
 public:
  /// All must outlive it.
  Ledger(const Plan& plan, const Input& input, Run& run);

  /// `borrowed` is what the record was offered, whether it took it or not.
  void add(const PlannedChunk& chunk, Bytes preamble, const Borrowed& borrowed);
  /// After the last record. It leaves the states to the caller.
  Outcome close();

 private:
  void hash_in_passing(const Slice& slice, Bytes bytes);
  void settle_depths();
  void list_base_files();

  const Plan& plan_;
  const Input& input_;
  Run& run_;
  Outcome outcome_;
  std::optional<Digests> base_digests_;
  std::vector<bool> base_files_used_;
  std::map<u64, u64> base_depths_;             // By tensor.
  std::map<u64, std::uint8_t> repeat_depths_;  // By chunk.
  struct Linked {
    std::size_t pin;
    const Span* span;
    bool took_kin;
  };
  std::vector<Linked> linked_;  // The records of spans that stand alone.
};

/// Where a pack keeps the state of a file's SHA-256: a file and an offset, at the start of a chunk.
std::vector<std::pair<u64, u64>> state_places(const Plan& plan);

}  // namespace weightmill
