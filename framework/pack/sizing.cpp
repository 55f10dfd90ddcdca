#include "pack/sizing.hpp"

#include <algorithm>

#include "pack/ledger.hpp"
#include "pack/statistics.hpp"
#include "program/coder_stage.hpp"

namespace weightmill {
namespace {

class CountingOutput : public Output {
 public:
  explicit CountingOutput(const std::function<void(Bytes)>& copy) : copy_(copy) {}

  void create(const wm::File& /*file*/) override {}
  void commit() override {}

 private:
  void store(u64 /*file*/, u64 /*offset*/, Bytes bytes) override {
    if (copy_) copy_(bytes);
  }

  const std::function<void(Bytes)>& copy_;
};

/// While it lives, files have digests that compress as badly as their true ones.
class StandInDigests {
 public:
  explicit StandInDigests(Catalog& catalog) : catalog_(catalog) {
    for (FileEntry& file : catalog.files) {
      Sha256 stand_in;
      stand_in.update(wm::as_bytes(file.path));
      true_ones_.push_back(std::exchange(file.sha256, stand_in.finish()));
    }
  }
  StandInDigests(const StandInDigests&) = delete;
  StandInDigests& operator=(const StandInDigests&) = delete;
  ~StandInDigests() {
    for (u64 file = 0; file < true_ones_.size(); ++file) {
      catalog_.files[file].sha256 = true_ones_[file];
    }
  }

 private:
  Catalog& catalog_;
  std::vector<std::optional<Digest>> true_ones_;
};

/// Pins and states that compress as badly as the true ones.
Outcome stand_in_outcome(const Plan& plan) {
  Outcome outcome;
  u64 noise = 0;
  const auto next = [&] { return static_cast<std::uint32_t>(noise = xxh3({}, noise)); };
  for (const PlannedChunk& chunk : plan.chunks) {
    if (!chunk.span->is_copy) outcome.pins.push_back({next(), 0});
  }
  for (const auto& [file, offset] : state_places(plan)) {
    Sha256State& state = outcome.states[file].emplace_back(Sha256State{offset});
    std::ranges::generate(state.words, next);
    std::generate_n(state.pending.begin(), offset % Sha256State::kBlockBytes,
                    [&] { return static_cast<std::uint8_t>(next()); });
  }
  return outcome;
}

/// The true manifest and summary, around records of one byte.
class TokenRecords : public Records {
 public:
  TokenRecords(const Plan& plan, const Catalog& catalog)
      : plan_(plan),
        manifest_(write_manifest(catalog, plan.layout)),
        summary_(write_summary(catalog, plan.layout, stand_in_outcome(plan))) {}

  std::optional<Piece> next() override {
    while (next_ < plan_.chunks.size()) {
      const PlannedChunk& chunk = plan_.chunks[next_++];
      if (chunk.span->is_copy) continue;
      ++given_;
      return Piece{{chunk.span->file(), 0, chunk.offset, chunk.size}, wm::as_bytes("r")};
    }
    return std::nullopt;
  }
  Bytes manifest() override { return manifest_; }
  Bytes summary() override { return summary_; }
  [[nodiscard]] bool has_given_all() const override { return next_ == plan_.chunks.size(); }
  [[nodiscard]] u64 given() const { return given_; }

 private:
  const Plan& plan_;
  std::vector<std::uint8_t> manifest_;
  std::vector<std::uint8_t> summary_;
  std::size_t next_ = 0;
  u64 given_ = 0;
};

}  // namespace

u64 written_size(const WriteJob& job, Run& run, const std::function<void(Bytes)>& copy) {
  CountingOutput output(copy);
  write_output(job, output, run);
  return output.size();
}

u64 framing_size(const Recipe& recipe, const Plan& plan, Input& input, Run& run) {
  const StandInDigests digests(input.catalog);
  TokenRecords records(plan, input.catalog);
  const u64 size = written_size({.recipe = recipe, .input = input, .records = &records}, run);
  return size - std::min(size, records.given());
}

Estimate with_framing(Estimate records, u64 framing) {
  records.bytes += real(framing);
  // Tokens miss the padding, and the headers that a writer repeats every so many bytes.
  records.margin += kPaddingBytes + records.bytes / 10000;
  return records;
}

const BaseModel* base_if_borrowed(const Recipe& recipe, const BaseModel* base) {
  const auto borrows = [](const Rule& rule) { return borrows_base(rule.steps); };
  return std::ranges::any_of(recipe.rules, borrows) || !recipe.relations.empty() ? base : nullptr;
}

SampleEncoder::SampleEncoder(const Recipe& recipe, const Plan& plan, const Sample& sample,
                             const Input& input, Run& run)
    : encoder(recipe, plan, input),
      sample_(sample),
      input_(input),
      run_(run),
      memory_(encoder.loan_memory() + input.read_memory() + 2 * plan.layout.largest_chunk) {
  memory_ += encoder.memory(run.host, memory_);
}

unsigned SampleEncoder::threads() const {
  return fit({.per_worker = memory_}, run_.host.threads, run_.host.memory).workers;
}

void SampleEncoder::for_each(
    const Picks& picks,
    const std::function<void(u64, const PlannedChunk&, Workspace&)>& body) const {
  for_each_index(run_, picks.size(), memory_, [&](u64 index, Workspace& workspace) {
    const PlannedChunk& chunk = *sample_.picks[picks[index]].chunk;
    const Arena::Frame frame(workspace.coder.scratch());
    at([&] { return input_.catalog.describe_place(chunk.span->file(), chunk.offset); },
       [&] { body(index, chunk, workspace); });
    run_.advance(chunk.size);
  });
}

std::vector<u64> SampleEncoder::record_sizes(const Picks& picks, Check check) const {
  std::vector<u64> sizes(picks.size());
  for_each(picks, [&](u64 index, const PlannedChunk& chunk, Workspace& workspace) {
    Arena& arena = workspace.coder.scratch();
    const Buffer bytes = arena.allocate(chunk.size);
    input_.read(chunk.span->file(), chunk.offset, bytes, workspace);
    RecordBytes record;
    Borrowed borrowed;
    encoder.borrow(chunk, borrowed, workspace);
    encoder.encode(chunk, bytes, borrowed, check, workspace, record);
    sizes[index] = record.size();
  });
  return sizes;
}

}  // namespace weightmill
