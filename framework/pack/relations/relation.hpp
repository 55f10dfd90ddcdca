// How one tensor is coded given others.
#pragma once

#include <algorithm>

#include "catalog/segments.hpp"
#include "program/recipe.hpp"

namespace weightmill {

/// A tensor of one part, in the input or in the base.
struct PooledTensor {
  const TensorEntry* entry;
  const Segment* segment;  ///< It has the records: of a duplicate, its source. Null in the base.
  u64 in_base = 0;         ///< Its number there.
  bool is_copy = false;

  [[nodiscard]] const wm::Part& part() const { return entry->parts.front(); }
  [[nodiscard]] u64 size() const { return part().size; }
};

/// See wm_offer.
struct Relation {
  struct Creditor {
    PooledTensor tensor;
    u64 unit_bytes;
  };

  /// Null for a *twin*: one creditor of the same type, which rules borrow as they do a base.
  const Rule* rule = nullptr;
  u64 unit_bytes = 0;
  std::vector<Creditor> creditors;
  std::vector<std::uint8_t> terms = {};
  /// A record of at most this share of its chunk is as good as its trial, and needs no rival.
  double sure_share = 0;
  bool is_close_twin = false;  ///< Much of it is equal, in stretches that are worth a match.
  /// Two or more further tensors like a close twin, which rules may borrow as `@earlier` instead.
  std::vector<const Segment*> kin = {};

  /// Its kin and its other creditors. Null stands for any in the base.
  [[nodiscard]] std::vector<const Segment*> lenders() const {
    std::vector<const Segment*> all = kin;
    for (const Creditor& creditor : creditors) {
      if (std::ranges::count(kin, creditor.tensor.segment) == 0) {
        all.push_back(creditor.tensor.segment);
      }
    }
    return all;
  }
  /// What this many units borrow, at most.
  [[nodiscard]] u64 loan_bytes(u64 units) const {
    u64 total = 0;
    for (const auto& [tensor, unit] : creditors) {
      const bool is_all = unit == 0 || (rule != nullptr && units > tensor.size() / unit);
      total += is_all ? tensor.size() : units * unit;
    }
    return total;
  }
  /// How many units, and at least one, borrow about `bytes` besides what every chunk does.
  [[nodiscard]] u64 units_within(u64 bytes) const {
    u64 widest = unit_bytes;
    for (const Creditor& creditor : creditors) widest = std::max(widest, creditor.unit_bytes);
    return std::max<u64>(1, bytes / widest);
  }
};

/// A relation that a trial found worth having.
struct Bid {
  const Segment* target;
  Relation relation;
  u64 gain;  ///< In bytes, over the whole tensor.
};

}  // namespace weightmill
