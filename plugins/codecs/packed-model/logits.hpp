// The distribution of a nibble in each class, from a few dozen numbers.
//
// A chunk has thousands of classes, and too few codes to pay for a table for each. So a nibble's
// logit, the logarithm of its odds, is a sum of terms. A *term* depends on one part of the class:
//
//     coefficient x by_bucket[that part] x by_nibble[the nibble]
//
// The terms are fixed, and a chunk stores their coefficients. Since it is the logarithm that is
// tilted, a mean moves a bell without regard to its exact shape.
#pragma once

#include "codecs/packed-model/model.hpp"

namespace packed {

inline constexpr int kSlotBits = 12;

/// Where the slots of each nibble end. The last is 2^kSlotBits, or 0 in a table not yet made.
struct alignas(32) Ends {
  std::array<std::int16_t, 16> of;

  /// The last end is a multiple of the slots, so that the first nibble needs no branch.
  [[nodiscard]] std::uint32_t start_of(std::size_t nibble) const {
    return static_cast<std::uint32_t>(of[(nibble - 1) % 16]) % (1 << kSlotBits);
  }
};

using Counts = std::array<std::uint32_t, 16>;

class Logits {
 public:
  /// For 4-bit codes and the high nibbles of 8-bit ones, or with `lows` for the low nibbles.
  Logits(const Model& model, bool lows);

  [[nodiscard]] std::size_t classes() const { return sizes_[0] * sizes_[1] * sizes_[2]; }

  /// Finds the coefficients that make these counts, one for each class, most likely.
  void fit(std::span<const Counts> counts);
  void write(wm::Builder& out) const;
  void read(wm::Cursor& in);

  /// Most classes never occur, so a table is made when it is first needed.
  [[nodiscard]] const Ends* tables() const { return tables_.data(); }
  void make_table(std::size_t index);

 private:
  using Row = std::array<std::int32_t, 16>;
  struct Term {
    std::size_t part;
    std::vector<int> by_bucket;
    Row by_nibble;
    int coefficient = 0;
  };
  class Fitter;

  void add_terms_of_highs(const Model& model);
  void add_terms_of_lows(const Model& model);
  /// A term for one bucket alone.
  void add_single(std::size_t part, std::size_t bucket, const Row& by_nibble);
  void change(Term& term, int coefficient);
  [[nodiscard]] std::array<std::size_t, 3> parts_of(std::size_t index) const {
    return {index / sizes_[2] / sizes_[1], index / sizes_[2] % sizes_[1], index % sizes_[2]};
  }

  std::array<std::size_t, 3> sizes_;
  std::vector<Term> terms_;
  std::array<std::vector<Row>, 3> sums_;  ///< By part and bucket, in 65,536ths of an octave.
  std::vector<Ends> tables_;
};

}  // namespace packed
