#include "pack/loans.hpp"

#include <algorithm>

namespace weightmill {

Stream kind_of_loan(const wm::Part& part, u64 unit_bytes) {
  const bool has_blocks = unit_bytes % part.type.block_bytes == 0;
  const bool has_rows = has_blocks && part.row_bytes != 0 && unit_bytes % part.row_bytes == 0;
  return {nullptr, has_blocks ? part.type : wm::kBytes, has_rows ? part.row_bytes : 0, {}};
}

Wants wants_of(const Relation& relation, const Stream& own, u64 position, u64 size) {
  const u64 first = position / relation.unit_bytes;
  const u64 end = (position + size + relation.unit_bytes - 1) / relation.unit_bytes;
  Wants wants;
  for (const Relation::Creditor& creditor : relation.creditors) {
    const PooledTensor& tensor = creditor.tensor;
    const u64 unit = creditor.unit_bytes;
    const auto offset_of = [&](u64 units) {
      return units > tensor.size() / unit ? tensor.size() : units * unit;
    };
    const u64 start = unit != 0 ? offset_of(first) : 0;
    const u64 lent = (unit != 0 ? offset_of(end) : tensor.size()) - start;
    std::vector<Slice>& slices = wants.slices.emplace_back();
    if (lent != 0 && tensor.segment != nullptr) {
      slices.push_back(
          {LentRange::From::kSelf, lent, tensor.segment->file, 0, tensor.segment->offset + start});
    } else if (lent != 0) {
      slices.push_back({LentRange::From::kBase, lent, tensor.in_base, 0, start});
    }
    if (relation.rule == nullptr) {
      if (lent == 0) return {};
      if (lent < size) slices.push_back({LentRange::From::kZeros, size - lent});
      wants.kinds.push_back({nullptr, own.type, own.row_bytes, {}});
      continue;
    }
    wants.kinds.push_back(kind_of_loan(tensor.part(), unit));
  }
  if (relation.kin.empty()) return wants;
  wants.kinds.push_back({.name = kEarlierStream});
  std::vector<Slice>& slices = wants.slices.emplace_back();
  for (const Segment* one : relation.kin) {
    slices.push_back({LentRange::From::kSelf, one->size, one->file, 0, one->offset});
  }
  return wants;
}

void Borrowed::fetch(Wants wants, const Input& input, const BaseModel* base, Workspace& workspace) {
  wants_ = std::move(wants);
  loans_.assign(wants_.slices.size(), {});
  bytes_.resize(std::max(bytes_.size(), loans_.size()));
  for (std::size_t loan = 0; loan < loans_.size(); ++loan) {
    u64 total = 0;
    for (const Slice& slice : wants_.slices[loan]) total += slice.size;
    Buffer rest = bytes_[loan].resize(total);
    wants_.kinds[loan].bytes = rest;
    for (const auto& [from, size, index, part, offset] : wants_.slices[loan]) {
      const Buffer into = rest.first(size);
      rest = rest.subspan(size);
      if (from == LentRange::From::kSelf) {
        input.read(index, offset, into, workspace);
        loans_[loan].push_back({from, size, offset, index});
      } else if (from == LentRange::From::kBase) {
        const TensorSet& tensors = base->tensors();
        tensors.read(index, part, offset, into, workspace);
        loans_[loan].push_back({from, size, offset, 0, tensors[index].name, part, xxh3(into)});
      } else {
        std::ranges::fill(into, 0);
        loans_[loan].push_back({from, size});
      }
    }
  }
}

void Borrowed::for_each_slice(const std::function<void(const Slice&, Bytes)>& visit) const {
  for (std::size_t loan = 0; loan < loans_.size(); ++loan) {
    Bytes rest = wants_.kinds[loan].bytes;
    for (const Slice& slice : wants_.slices[loan]) {
      visit(slice, rest.first(slice.size));
      rest = rest.subspan(slice.size);
    }
  }
}

}  // namespace weightmill
