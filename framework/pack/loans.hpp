// What a chunk borrows: first the places, and then their bytes.
#pragma once

#include "model/base_model.hpp"
#include "pack/relations/relation.hpp"

namespace weightmill {

/// Bytes of one of the input's files, of one of the base's tensors, or else zeros.
struct Slice {
  LentRange::From from;
  u64 size;
  u64 index = 0;  ///< Of the file or the tensor.
  u64 part = 0;
  u64 offset = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the implied 0 for a pointer.
  auto operator<=>(const Slice&) const = default;
};

/// One entry in each list for each loan.
struct Wants {
  std::vector<std::vector<Slice>> slices;
  std::vector<Stream> kinds;  ///< They have no bytes.
};

/// A loan has its tensor's type and rows, as far as its units are whole ones.
Stream kind_of_loan(const wm::Part& part, u64 unit_bytes);
/// What `size` bytes at a position in their tensor borrow. `own` has their type and rows.
Wants wants_of(const Relation& relation, const Stream& own, u64 position, u64 size);

/// It keeps its memory from one chunk to the next.
class Borrowed {
 public:
  /// `base` may be null if nothing of it is wanted.
  void fetch(Wants wants, const Input& input, const BaseModel* base, Workspace& workspace);

  [[nodiscard]] bool is_empty() const { return loans_.empty(); }
  /// A chunk, together with these loans. Kin are left out.
  [[nodiscard]] ChunkData lent_to(const ChunkData& alone, Bytes terms = {}) const {
    return lend(alone, 0, loans_.size() - (has_kin() ? 1 : 0), terms);
  }
  /// A twin's kin are a second loan, which a record takes instead of the first.
  [[nodiscard]] bool has_kin() const {
    return loans_.size() == 2 && wants_.kinds[1].name != nullptr;
  }
  [[nodiscard]] ChunkData kin_lent_to(const ChunkData& alone) const {
    return lend(alone, 1, 1, {});
  }
  [[nodiscard]] bool are_kin_in(const Record& record) const {
    return has_kin() && !record.loans.empty() && record.loans[0].size() == loans_[1].size();
  }
  /// What decodes a record that was made from these.
  [[nodiscard]] std::span<const Stream> streams_for(const Record& record) const {
    return (are_kin_in(record) ? kin_lent_to({}) : lent_to({})).lent;
  }
  void for_each_slice(const std::function<void(const Slice&, Bytes)>& visit) const;

 private:
  [[nodiscard]] ChunkData lend(const ChunkData& alone, std::size_t first, std::size_t count,
                               Bytes terms) const {
    return {alone.stream, alone.position, std::span(loans_).subspan(first, count),
            std::span(wants_.kinds).subspan(first, count), terms};
  }

  Wants wants_;
  std::vector<Loan> loans_;
  std::deque<Block> bytes_;
};

}  // namespace weightmill
