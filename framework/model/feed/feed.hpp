#pragma once

#include "program/coder_stage.hpp"

namespace weightmill {

struct Piece {
  Range holds;
  Bytes bytes;   ///< Valid until the next piece is asked for.
  u64 kept = 0;  ///< See wm_piece.
};

/// What a writer pulls from. As a rule it is a stage, and the executor that runs it.
class Feed {
 public:
  virtual ~Feed() = default;
  /// Nothing after the last.
  virtual std::optional<Piece> next() = 0;
};

/// Records in order, and the manifest and summary that go around them.
class Records : public Feed {
 public:
  virtual Bytes manifest() = 0;
  /// After the last record.
  virtual Bytes summary() = 0;
  [[nodiscard]] virtual bool has_given_all() const = 0;
};

}  // namespace weightmill
