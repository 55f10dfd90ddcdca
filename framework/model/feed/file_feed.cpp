#include "model/feed/file_feed.hpp"

#include <algorithm>

#include "model/read_hints.hpp"

namespace weightmill {

// A pipe gives one file after another. Otherwise there is a strand for each thread that could hash.
FileFeed::FileFeed(const Input& input, Rules rules, Run& run)
    : CoderStage(run.host),
      input_(input),
      rules_(std::move(rules)),
      run_(run),
      digests_(input, rules_.purpose, run.host),
      lets_go_(rules_.is_last_pass && run.host.is_large(input.catalog.total_bytes())),
      strands_(input.has_pipe() ? 1 : std::min(run.host.threads, files_at_once())),
      executor_(run, *this,
                {rules_.fixed_memory + (input.has_pipe() ? 4 * input.largest_run() : 0),
                 input.read_memory() + rules_.memory_per_worker, input.largest_run()}) {
  ReadHints hints(input);
  for (u64 file = 0; file < input.origins.size(); ++file) {
    if (is_read(file)) hints.add(file, 0, input.catalog.files[file].size);
  }
  hints.give();
}

bool FileFeed::attempt(u64 file, u64 offset, const std::function<void()>& body) {
  std::unique_lock lock(failures_mutex_);
  const auto has_failed = [&] { return failed_at_.contains(file) && failed_at_[file] <= offset; };
  if (has_failed()) return false;
  lock.unlock();
  try {
    body();
    return true;
  } catch (const Error& error) {
    // A pipe cannot skip the rest of a file.
    if (error.status() != WM_DAMAGED || !rules_.tolerant || input_.has_pipe()) throw;
    lock.lock();
    if (!has_failed()) {
      failed_at_[file] = offset;
      failures_[file] = error.what();
    }
    return false;
  }
}

bool FileFeed::admit(Task& task) {
  const auto& files = input_.catalog.files;
  for (;;) {
    for (; open_.size() < strands_ && next_file_ < files.size(); ++next_file_) {
      if (files[next_file_].size != 0 && is_read(next_file_)) open_.emplace_back(next_file_, 0);
    }
    if (open_.empty()) return false;
    Range& holds = task.holds = {open_.front().first, 0, open_.front().second, 0};
    open_.pop_front();
    const auto measure = [&] { holds.size = input_.run_length(holds.index, holds.offset); };
    if (!attempt(holds.index, holds.offset, measure)) continue;
    const Digests::Stretch stretch = digests_.stretch_at(holds.index, holds.offset);
    holds.size = std::min(holds.size, stretch.end - holds.offset);
    const u64 end = holds.offset + holds.size;
    if (end < files[holds.index].size) open_.emplace_back(holds.index, end);
    if (digests_.wants(holds.index)) task.strand = stretch.strand;
    return true;
  }
}

void FileFeed::work(Task& task, Workspace& workspace) {
  const Range& holds = task.holds;
  attempt(holds.index, holds.offset, [&] {
    input_.read(holds.index, holds.offset, task.bytes.resize(holds.size), workspace);
    if (lets_go_) input_.let_go(holds);
    if (rules_.examine) rules_.examine(holds, task.bytes.bytes(), workspace);
  });
}

void FileFeed::in_order(Task& task) {
  const Range& holds = task.holds;
  attempt(holds.index, holds.offset,
          [&] { digests_.feed(holds.index, holds.offset, task.bytes.bytes()); });
}

std::optional<Piece> FileFeed::next() {
  const Task* task = executor_.next();
  if (task == nullptr) return std::nullopt;
  run_.advance(task->holds.size);
  return Piece{task->holds, task->bytes.bytes()};
}

void FileFeed::drain() {
  while (next()) {
  }
  input_.finish();
  results_.resize(input_.origins.size());
  for (u64 file = 0; file < results_.size(); ++file) {
    if (is_read(file)) attempt(file, UINT64_MAX, [&] { results_[file] = digests_.result(file); });
  }
}

void check_digests(const Input& input, std::vector<bool> files, u64 fixed_memory, Run& run) {
  if (std::find(files.begin(), files.end(), true) == files.end()) return;
  u64 total = 0;
  for (u64 file = 0; file < files.size(); ++file)
    total += files[file] ? input.catalog.files[file].size : 0;
  run.begin("hashing", total);
  FileFeed(input, {.fixed_memory = fixed_memory, .only = std::move(files)}, run).drain();
}

}  // namespace weightmill
