#include "archive/archive.hpp"

#include <algorithm>
#include <numeric>

namespace weightmill {

u64 Archive::run_length(u64 file, u64 offset) const {
  u64 most = UINT64_MAX;
  if (const Copy* copy = container_->index.copy_at(file, offset)) {
    most = copy->holds.offset + copy->holds.size - offset;
    offset += copy->source_offset - copy->holds.offset;
    file = copy->source_file;
  } else {
    container_->expect(file, offset);
  }
  const Chunk chunk = container_->locate(file, offset);
  return std::min(most, chunk.offset + chunk.size - offset);
}

void Archive::read(u64 file, u64 offset, Buffer into, Workspace& workspace, Keep keep) const {
  while (!into.empty()) {
    const Copy* copy = container_->index.copy_at(file, offset);
    const u64 from_file = copy ? copy->source_file : file;
    const u64 from = copy ? copy->source_offset + (offset - copy->holds.offset) : offset;
    const Chunk chunk = container_->locate(from_file, from);
    u64 count = std::min<u64>(into.size(), chunk.offset + chunk.size - from);
    if (copy) count = std::min(count, copy->holds.offset + copy->holds.size - offset);

    if (count == chunk.size && keep == Keep::kParts) {
      decode(chunk, into.first(count), workspace);
    } else {
      const auto decode_whole = [&](Buffer whole) { decode(chunk, whole, workspace); };
      cache_->read(
          {{serial_, chunk.file, chunk.offset}, chunk.size, layout().largest_chunk, decode_whole},
          from - chunk.offset, into.first(count));
    }
    offset += count;
    into = into.subspan(count);
  }
}

Record Archive::foreign_record(const Chunk& chunk, Arena& arena) const {
  const ForeignChunk& foreign = container_->index.foreign()[chunk.position];
  Record record;
  record.sizes = {chunk.size, 0};
  record.stored.resize(2);
  if (foreign.step) {
    record.steps = {*foreign.step};
    for (const wm_extent& stream : foreign.streams) record.sizes.push_back(stream.size);
    check_record_limits(record);
  }
  for (const wm_extent& stream : foreign.streams) {
    const Bytes bytes = container_->load(stream, arena);
    (foreign.step ? record.stored.emplace_back() : record.stored[kChunkId]) = bytes;
  }
  return record;
}

Record Archive::own_record(const Chunk& chunk, Arena& arena) const {
  const Bytes bytes = container_->load(chunk, chunk.record_size, arena);
  Record record = read_record(bytes, layout().version);
  if (chunk.check && *chunk.check != check_of(bytes)) {
    damaged("the record is not the one that the index pins, so it is from another archive");
  }
  return record;
}

void Archive::decode(const Chunk& chunk, Buffer into, Workspace& workspace) const {
  const auto require_memory = [&](u64 bytes) {
    if (bytes <= memory_) return;
    fail(WM_ENVIRONMENT, "the chunk needs ", format_size(bytes), ", past the memory limit");
  };
  Arena& arena = workspace.coder.scratch();
  const Arena::Frame frame(arena);
  require_memory(chunk.record_size);
  const Record record =
      chunk.record_size == 0 ? foreign_record(chunk, arena) : own_record(chunk, arena);
  require_memory(std::accumulate(record.sizes.begin(), record.sizes.end(), u64{0}));
  std::vector<Stream> lent;
  lent.reserve(record.loans.size());
  for (const Loan& loan : record.loans) lent.push_back({.bytes = borrow(loan, chunk, workspace)});
  workspace.coder.decode(record, lent, into);
}

}  // namespace weightmill
