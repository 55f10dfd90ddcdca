#include "bench/timing.hpp"

#include <algorithm>

#include "bench/isolation.hpp"
#include "pack/sizing.hpp"

namespace weightmill::bench {
namespace {

/// A first encode that is this long counts as a run: cold buffers and a trace are lost in it.
constexpr double kLongEncodeSeconds = 2;

SampleEncoder encoder_of(const Candidate& candidate, const Input& input, Run& run) {
  return {candidate.recipe, *candidate.plan, candidate.sample, input, run};
}

/// A chunk in memory, for all the candidates that have it.
struct Resident {
  Bytes bytes;
  std::vector<double> entropies;
  Arena arena;                                        // Holds the chunk.
  std::map<decltype(Wants::slices), Borrowed> loans;  // Candidates may borrow differently.
};

using Batch = std::map<ChunkPlace, Resident>;

/// One candidate's runs.
class Runner {
 public:
  Runner(Candidate& candidate, const Input& input, u64 repeats, Run& run)
      : candidate_(candidate),
        work_(encoder_of(candidate, input, run)),
        input_(input),
        repeats_(repeats),
        run_(run) {
    candidate.threads = work_.threads();
    candidate.record_sizes.resize(candidate.sample.picks.size());
    candidate.encode.bytes = candidate.decode.bytes = candidate.sample.bytes();
  }

  [[nodiscard]] Candidate& candidate() const { return candidate_; }

  /// Takes up its picks in the next batch, and reads what no other candidate has.
  void load(Batch& batch) {
    const std::vector<Sample::Pick>& all = candidate().sample.picks;
    picks_.clear();
    residents_.clear();
    bytes_ = 0;
    for (; next_pick_ < all.size(); ++next_pick_) {
      const auto found = batch.find(place_of(*all[next_pick_].chunk));
      if (found == batch.end()) break;
      picks_.push_back(next_pick_);
      residents_.push_back(&found->second);
      bytes_ += all[next_pick_].chunk->size;
    }
    borrowed_.resize(picks_.size());
    run_.begin("loading", bytes_);
    work_.for_each(picks_, [&](u64 index, const PlannedChunk& chunk, Workspace& workspace) {
      Resident& resident = *residents_[index];
      if (resident.bytes.empty()) {
        const Buffer bytes = resident.arena.allocate(chunk.size);
        input_.read(chunk.span->file(), chunk.offset, bytes, workspace);
        resident.entropies = segment_entropies(chunk, bytes);
        resident.bytes = bytes;
      }
      const auto [loans, is_new] = resident.loans.try_emplace(work_.encoder.wants(chunk).slices);
      if (is_new) work_.encoder.borrow(chunk, loans->second, workspace);
      borrowed_[index] = &loans->second;
    });
  }

  /// Round 0 is traced, and warms the buffers. False once there are no rounds left.
  bool take_turn(std::size_t round, Slabs& slabs) {
    if (picks_.empty() || (round > 0 && round >= runs_ + warm_ups_)) return false;
    std::vector<RecordBytes> records;
    while (records.size() < picks_.size()) records.emplace_back(&slabs);
    phase_ = cat(printable(candidate().name), ", round ", round + 1);
    run_.begin(phase_.c_str(), 2 * bytes_);
    const Elapsed encoding = round == 0 ? study(records) : encode(records, {}, {});
    if (round < warm_ups_) return true;
    candidate().encode.add(round - warm_ups_, encoding);
    candidate().decode.add(round - warm_ups_, decode(records));
    return true;
  }

 private:
  Elapsed encode(std::span<RecordBytes> records, std::span<Trace> traces,
                 std::span<const Rule*> rules) {
    return time_of([&] {
      work_.for_each(picks_, [&](u64 index, const PlannedChunk& chunk, Workspace& workspace) {
        const Resident& resident = *residents_[index];
        const Watching watching(workspace.coder, traces.empty() ? nullptr : &traces[index]);
        const Rule* rule = work_.encoder.encode(chunk, resident.bytes, *borrowed_[index],
                                                Check::kFast, workspace, records[index]);
        if (!rules.empty()) rules[index] = rule;
      });
    });
  }

  /// As in an unpack, each thread decodes into a buffer that it reuses, and checks the checksum.
  Elapsed decode(std::span<const RecordBytes> records) {
    return time_of([&] {
      work_.for_each(picks_, [&](u64 index, const PlannedChunk& chunk, Workspace& workspace) {
        const Record record = records[index].read();
        workspace.coder.decode(record, borrowed_[index]->streams_for(record),
                               workspace.coder.scratch().allocate(chunk.size));
      });
    });
  }

  /// Encodes, decodes, compares every byte and adds to the breakdown. Returns the encode's time.
  Elapsed study(std::span<RecordBytes> records) {
    std::vector<Trace> traces(picks_.size());
    std::vector<const Rule*> rules(picks_.size());
    const Elapsed encoding = encode(records, traces, rules);
    work_.for_each(picks_, [&](u64 index, const PlannedChunk& chunk, Workspace& workspace) {
      const Resident& resident = *residents_[index];
      const Buffer restored = workspace.coder.scratch().allocate(chunk.size);
      std::memset(restored.data(), ~resident.bytes.back(), restored.size());
      const Record record = records[index].read();
      traces[index].decode(record, rules[index], chunk.span->type,
                           borrowed_[index]->streams_for(record), restored, workspace.coder);
      if (!same_bytes(restored, resident.bytes)) fail(WM_FAULT, "the chunk comes back changed");
    });

    Candidate& measured = candidate();
    for (std::size_t i = 0; i < picks_.size(); ++i) {
      const u64 size = measured.record_sizes[picks_[i]] = records[i].size();
      measured.breakdown.add(measured.sample, measured.sample.picks[picks_[i]], size, traces[i],
                             residents_[i]->entropies);
    }
    if (runs_ == 0) {
      runs_ = runs_for(encoding.wall * real(measured.encode.bytes) / real(bytes_), repeats_);
      warm_ups_ = encoding.wall < kLongEncodeSeconds ? 1 : 0;
    }
    return encoding;
  }

  Candidate& candidate_;
  SampleEncoder work_;
  const Input& input_;
  u64 repeats_;
  Run& run_;
  std::string phase_;
  std::size_t runs_ = 0;  // The first batch decides these two for all.
  std::size_t warm_ups_ = 0;
  std::size_t next_pick_ = 0;
  std::vector<std::size_t> picks_;  // These four are of the present batch.
  std::vector<Resident*> residents_;
  std::vector<const Borrowed*> borrowed_;
  u64 bytes_ = 0;
};

/// In order and of nearly equal size: well above a cache's, and with work for every thread.
std::deque<Batch> plan_batches(const std::vector<Candidate*>& candidates, const Host& host) {
  std::set<ChunkPlace> places;
  u64 total = 0;
  for (const Candidate* candidate : candidates) {
    for (const Sample::Pick& pick : candidate->sample.picks) {
      if (places.insert(place_of(*pick.chunk)).second) total += pick.chunk->size;
    }
  }
  const u64 most = std::min(std::max(128 * kMiB, 96 * kMiB * host.threads), host.memory / 8 + 1);
  const u64 size = total / (total / most + 1);
  std::deque<Batch> batches;
  u64 done = 0;
  for (const ChunkPlace& place : places) {
    if (done >= size * batches.size()) batches.emplace_back();
    batches.back()[place];
    done += std::get<2>(place);
  }
  return batches;
}

}  // namespace

std::size_t runs_for(double seconds, u64 repeats) {
  constexpr double kPatienceSeconds = 15;
  return repeats != 0 ? repeats
                      : static_cast<std::size_t>(std::clamp(kPatienceSeconds / seconds, 2.0, 5.0));
}

void rehearse(Candidate& candidate, const Input& input, Run& run) {
  const std::vector<Sample::Pick>& picks = candidate.sample.picks;
  std::map<std::pair<const Rule*, const char*>, std::vector<std::size_t>> kinds;
  for (std::size_t i = 0; i < picks.size(); ++i) {
    kinds[{picks[i].chunk->span->rule, picks[i].chunk->span->type.name}].push_back(i);
  }
  const auto is_larger = [&](std::size_t a, std::size_t b) {
    return std::pair(picks[a].chunk->size, b) > std::pair(picks[b].chunk->size, a);
  };
  const auto take_extremes = [&](Run& alone) {
    const SampleEncoder work = encoder_of(candidate, input, alone);
    alone.begin("rehearsing", 0);
    for (auto& [kind, members] : kinds) {
      std::sort(members.begin(), members.end(), is_larger);
      // The largest show the memory, and the smallest is the likeliest to crash a plugin.
      const std::size_t largest = 2 * std::size_t{alone.host.threads};
      if (members.size() > largest) members.erase(members.begin() + largest, members.end() - 1);
      work.record_sizes(members, Check::kFull);
    }
    return 0;
  };
  candidate.peak_memory = isolate(run, take_extremes).peak_memory;
}

void time_in_memory(const std::vector<Candidate*>& candidates, const Input& input, u64 repeats,
                    Run& run) {
  std::deque<Runner> runners;
  for (Candidate* candidate : candidates) {
    candidate->attempt(run, [&] { runners.emplace_back(*candidate, input, repeats, run); });
  }
  for (std::deque<Batch> batches = plan_batches(candidates, run.host); !batches.empty();
       batches.pop_front()) {
    for (Runner& runner : runners) {
      runner.candidate().attempt(run, [&] { runner.load(batches.front()); });
    }
    Slabs slabs;  // For the records. Shared, so that memory does not follow the candidates.
    for (std::size_t round = 0, turns = 1; turns != 0; ++round) {
      turns = 0;
      // The order rotates, so that none always runs first.
      for (std::size_t i = 0; i < runners.size(); ++i) {
        Runner& runner = runners[(i + round) % runners.size()];
        runner.candidate().attempt(run, [&] { turns += runner.take_turn(round, slabs) ? 1 : 0; });
      }
    }
    run.begin("measuring", 0);  // The run must not keep a runner's phase.
  }
}

}  // namespace weightmill::bench
