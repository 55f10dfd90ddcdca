// The records that a writer knows by their size alone, until it has them written.
#pragma once

#include <functional>

#include "format/record.hpp"

namespace weightmill {

/// Neighbours that one thread writes.
struct RecordRun {
  std::vector<RecordBytes> records;
  u64 size = 0;

  /// Gives all their bytes in order. Small parts are joined, since each may cost a system call.
  void write(const std::function<void(Bytes)>& sink) const;
};

class KeptRecords {
 public:
  void add(RecordBytes record) { records_.push_back(std::move(record)); }
  [[nodiscard]] bool is_empty() const { return records_.empty(); }
  /// Takes out the oldest.
  std::vector<RecordRun> take(u64 count);

 private:
  std::deque<RecordBytes> records_;
};

}  // namespace weightmill
