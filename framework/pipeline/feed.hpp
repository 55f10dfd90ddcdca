#pragma once

#include "executor/executor.hpp"

namespace weightmill {

struct Piece {
  Range holds;
  Bytes bytes;  ///< Valid until the next piece is asked for.
};

/// What a writer pulls from: a stage, and the executor that runs it.
class Feed : protected Stage {
 public:
  /// Nothing after the last.
  virtual std::optional<Piece> next() = 0;
};

}  // namespace weightmill
