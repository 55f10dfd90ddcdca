#include "pack/record_feed.hpp"

#include <algorithm>

#include "model/read_hints.hpp"

namespace weightmill {

RecordFeed::RecordFeed(const Recipe& recipe, Input& input, const Bases& bases,
                       std::optional<Volume> volume, u64 fixed_memory, Run& run)
    : CoderStage(run.host),
      input_(input),
      run_(run),
      plan_(make_plan(recipe, input, bases, run)),
      encoder_(recipe, plan_, input),
      digests_(input, Digests::Purpose::kPack, run.host),
      ledger_(plan_, input, run),
      lets_go_(run.host.is_large(input.catalog.total_bytes())) {
  plan_.layout.volume = std::move(volume);
  plan_.layout.sample_hash = hash_samples();
  for (const auto& [file, offset] : state_places(plan_)) digests_.keep_state_at(file, offset);
  executor_.emplace(run, static_cast<Stage&>(*this),
                    choose_footprint(recipe.writer_table(), fixed_memory));
  run.begin("packing", input.catalog.total_bytes());
}

// Records are kept only where the memory for that costs no worker and no task.
Footprint RecordFeed::choose_footprint(const wm_writer& writer, u64 fixed_memory) {
  // A task holds a chunk, its loans, and its record, which may be a little longer than the chunk.
  const u64 chunk = plan_.layout.largest_chunk;
  const u64 record = chunk + std::min(chunk, kPieceBytes);
  const u64 task = chunk + record + encoder_.loan_memory();
  const u64 reading = input_.read_memory();
  const Footprint plain{fixed_memory,
                        encoder_.memory(run_.host, fixed_memory + reading + task) + reading, task};
  // Slabs may be half empty, and one lot of records is written while the writer gathers the next.
  const Footprint keeping{plain.fixed + 3 * writer.memory, plain.per_worker + 2 * Slabs::kSlabBytes,
                          plain.per_task + record};
  const u64 each = keeping.per_worker + kTasksPerWorker * keeping.per_task;
  const bool fits = keeping.fixed + run_.host.threads * each <= memory_for(keeping, run_.host);
  if ((writer.flags & WM_WRITER_GATHERS) == 0 || !fits) return plain;
  slabs_.emplace();
  return keeping;
}

u64 RecordFeed::hash_samples() {
  constexpr u64 kSamples = 64;
  const u64 chunks = plan_.chunks.size();
  const u64 count = std::min(kSamples, chunks);
  std::array<std::uint8_t, 256> room{};
  std::vector<Range> samples;
  ReadHints hints(input_);
  for (u64 sample = 0; sample < count; ++sample) {
    const PlannedChunk& chunk = plan_.chunks[sample * chunks / count];
    const u64 size = std::min(room.size(), chunk.size);
    samples.push_back({chunk.span->file(), 0, chunk.offset + (chunk.size - size) / 2, size});
    hints.add(samples.back().index, samples.back().offset, size);
  }
  hints.give();
  const Host::Lease workspace(run_.host);
  u64 hash = 0;
  for (const Range& sample : samples) {
    run_.poll();
    const Buffer bytes = Buffer(room).first(sample.size);
    input_.read(sample.index, sample.offset, bytes, *workspace);
    hash = xxh3(bytes, hash);
  }
  return hash;
}

RecordFeed::Held& RecordFeed::held_by(const Task& task) {
  const std::scoped_lock lock(held_mutex_);
  return held_[&task];
}

bool RecordFeed::admit(Task& task) {
  if (next_chunk_ == plan_.chunks.size()) return false;
  const PlannedChunk& chunk = plan_.chunks[task.ticket = next_chunk_++];
  task.holds = {chunk.span->file(), 0, chunk.offset, chunk.size};
  if (digests_.wants(task.holds.index)) task.strand = task.holds.index;
  current_file_ = task.holds.index;
  return true;
}

void RecordFeed::work(Task& task, Workspace& workspace) {
  const PlannedChunk& chunk = plan_.chunks[task.ticket];
  const Buffer bytes = task.bytes.resize(chunk.size);
  input_.read(task.holds.index, chunk.offset, bytes, workspace);
  if (lets_go_) input_.let_go(task.holds);
  if (chunk.span->is_copy) return;
  at([&] { return input_.catalog.describe_place(task.holds.index, chunk.offset); },
     [&] {
       auto& [borrowed, record] = held_by(task);
       if (slabs_) record = RecordBytes(&*slabs_);
       encoder_.borrow(chunk, borrowed, workspace);
       encoder_.encode(chunk, bytes, borrowed, run_.host.check, workspace, record);
     });
}

void RecordFeed::in_order(Task& task) {
  digests_.feed(task.holds.index, task.holds.offset, task.bytes.bytes());
}

bool RecordFeed::work_ahead(Workspace& workspace) {
  return digests_.hash_ahead(current_file_, run_.host.threads, workspace);
}

std::optional<Piece> RecordFeed::next() {
  while (const Task* task = executor_ ? executor_->next() : nullptr) {
    run_.advance(task->holds.size);
    if (plan_.chunks[task->ticket].span->is_copy) continue;
    auto& [borrowed, record] = held_by(*task);
    ledger_.add(plan_.chunks[task->ticket], record.parts().front(), borrowed);
    if (!slabs_) return Piece{task->holds, record.parts().front()};
    const u64 size = record.size();
    kept_.add(std::move(record));
    return Piece{task->holds, {}, size};
  }
  executor_.reset();
  held_.clear();
  return std::nullopt;
}

std::vector<RecordRun> RecordFeed::take_kept(u64 count) {
  if (executor_) executor_->finish_errands();
  return kept_.take(count);
}

void RecordFeed::delegate(std::function<void()> errand) {
  executor_ ? executor_->delegate(std::move(errand)) : errand();
}

Bytes RecordFeed::manifest() {
  if (manifest_.empty()) manifest_ = write_manifest(input_.catalog, plan_.layout);
  return manifest_;
}

Bytes RecordFeed::summary() {
  if (!summary_.empty()) return summary_;
  if (executor_) fail(WM_FAULT, "the writer asked for the summary before the last record");
  input_.finish();
  for (u64 file = 0; file < input_.origins.size(); ++file) {
    input_.catalog.files[file].sha256 = digests_.result(file);
  }
  Outcome outcome = ledger_.close();
  outcome.states = digests_.states();
  const auto note_need = [&](const std::string& name, Role role) {
    const Plugin& plugin = run_.host.registry.require(name, role);
    if (plugin.bundled) return;
    run_.host.notes.add(cat("restoring will need the plugin ", quote(plugin.name),
                            ", which is not bundled: keep ", quote(plugin.library)));
  };
  for (const auto& step : outcome.needs.steps) note_need(step.first, Role::kStep);
  for (const std::string& reader : outcome.needs.base_readers) note_need(reader, Role::kReader);
  return summary_ = write_summary(input_.catalog, plan_.layout, outcome);
}

}  // namespace weightmill
