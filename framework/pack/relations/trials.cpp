#include "pack/relations/trials.hpp"

#include <algorithm>
#include <cstring>

#include "pack/loans.hpp"
#include "pack/plan.hpp"
#include "pack/relations/relation_call.hpp"
#include "pack/statistics.hpp"
#include "program/coder_stage.hpp"

namespace weightmill {
namespace {

// A sample is a sixteenth of its tensor, within these bounds. Tables would dominate a smaller one.
constexpr u64 kLeastSample = 16 * kKiB;
constexpr u64 kMostSample = 128 * kKiB;
constexpr u64 kMostSampleLoan = kMiB;
constexpr u64 kMostUnitLoan = 16 * kMiB;
constexpr u64 kMostChunksPerUnit = 4;  // A head of the largest models is more than one.

// A relation makes every read decode its creditors too, so it must save this much of what the
// tensor would take alone. A twin's bar is that of a base.
constexpr double kLeastTwinGain = 1.0 / 128;
constexpr double kLeastGain = 1.0 / 32;
// Small tensors of one file, such as its norms, are often alike. As twins they are not worth a
// trial, and otherwise they must save this much to be worth the chunks that they then get.
constexpr double kLeastSmallGain = 1.0 / 2;
constexpr u64 kMostLentBytesPerByteSaved = 512;
constexpr u64 kBytesPerCreditor = 96;  // In the manifest, the summary and the index.

// With this gain the search is nearly over, and with the second it is.
constexpr double kSureGain = 3.0 / 4;
constexpr double kPerfectGain = 63.0 / 64;

bool are_twins(const PooledTensor& a, const PooledTensor& b) {
  return wm::is(a.part().type, b.part().type.name) &&
         (a.size() == b.size() || (a.part().row_bytes == b.part().row_bytes && a.part().row_bytes));
}

/// Whether a fifth of their stretches of 8 bytes are equal. They have one size.
bool are_close(Bytes a, Bytes b) {
  constexpr u64 kStretch = 8;
  u64 equal = 0;
  for (u64 at = 0; at + kStretch <= a.size(); at += kStretch) {
    equal += std::memcmp(&a[at], &b[at], kStretch) == 0 ? kStretch : 0;
  }
  return 5 * equal >= a.size();
}

/// The trials of one inquiry.
class Hearing {
 public:
  Hearing(const Recipe& recipe, const TensorPool& pool, Workspace& workspace, Notes& notes)
      : recipe_(recipe), pool_(pool), workspace_(workspace), notes_(notes) {}

  std::vector<Bid> hear(const Inquiry& inquiry) {
    double best = 0;
    for (const Suspect& suspect : inquiry.suspects) {
      if (best >= kSureGain && suspect.repeats_last) continue;
      const double gain = try_source(inquiry.target, suspect);
      if (gain >= kPerfectGain || (best >= kSureGain && gain <= best)) break;
      best = std::max(best, gain);
    }
    return std::move(bids_);
  }

 private:
  [[nodiscard]] bool matches_own(const Match& match, u64 tensor) const {
    return matches(match, *pool_[tensor].segment, pool_.input.catalog);
  }

  /// Returns the best share that is saved of the target itself.
  double try_source(u64 target, const Suspect& suspect) {
    const PooledTensor& source = pool_[suspect.tensor];
    const bool is_minor = !suspect.is_namesake && pool_[target].size() < kLeastSample &&
                          source.segment != nullptr &&
                          source.entry->file == pool_[target].entry->file;
    double best = 0;
    if (are_twins(pool_[target], source)) {
      if (is_minor) return 0;
      const u64 unit = source.part().type.block_bytes;
      best = try_relation(target, {nullptr, unit, {{source, unit}}}, kLeastTwinGain);
    }
    for (const Rule& rule : recipe_.relations) {
      if (best >= kPerfectGain || !matches_own(rule.match, target)) continue;
      auto offers = RelationCall(rule, pool_, workspace_, notes_).relate(target, suspect.tensor);
      for (auto& [tensor, relation] : offers) {
        if (tensor >= pool_.own_count() || pool_[tensor].is_copy) continue;
        const double gain =
            try_relation(tensor, std::move(relation), is_minor ? kLeastSmallGain : kLeastGain);
        if (tensor == target) best = std::max(best, gain);
      }
    }
    return best;
  }

  /// Whole units, and whole rows where that is no more, from the middle of a tensor.
  static wm_extent sample_of(const Segment& segment, const Relation& relation) {
    u64 unit = relation.unit_bytes;
    if (relation.rule == nullptr && segment.row_bytes() <= kMostSample) {
      unit = std::max(unit, segment.row_bytes());
    }
    const u64 wanted = std::min(std::clamp(segment.size / 16, kLeastSample, kMostSample),
                                relation.units_within(kMostSampleLoan) * relation.unit_bytes);
    const u64 size = std::min(segment.size, std::max<u64>(1, wanted / unit) * unit);
    return {(segment.size - size) / 2 / unit * unit, size};
  }

  double try_relation(u64 tensor, Relation relation, double least_gain) {
    if (relation.unit_bytes > std::min(kMostChunksPerUnit * recipe_.chunk_size, kMostUnitLoan) ||
        relation.loan_bytes(1) > kMostUnitLoan)
      return 0;
    const Segment& segment = *pool_[tensor].segment;
    const auto [position, size] = sample_of(segment, relation);
    const Arena::Frame frame(workspace_.coder.scratch());
    const Buffer bytes = workspace_.coder.scratch().allocate(size);
    pool_.read(tensor, position, bytes, workspace_);
    const u64 row = segment.row_bytes();
    const bool has_rows = row != 0 && position % row == 0 && size % row == 0;
    const ChunkData alone{{nullptr, segment.type(), has_rows ? row : 0, bytes}, position};

    const auto [own, is_new] = own_sizes_.try_emplace({tensor, position, size});
    if (is_new) own->second = size_with(rule_for(recipe_, segment, pool_.input.catalog), alone);
    borrowed_.fetch(wants_of(relation, alone.stream, position, size), pool_.input, pool_.base,
                    workspace_);
    const u64 related = related_size(tensor, relation, borrowed_.lent_to(alone, relation.terms));
    if (related >= own->second) return 0;

    const double gain = 1 - real(related) / real(own->second);
    const auto saved =
        static_cast<u64>(real(own->second - related) / real(size) * real(segment.size));
    const u64 cost = kBytesPerCreditor * relation.creditors.size();
    const u64 lent = relation.loan_bytes(segment.size / relation.unit_bytes);
    if (gain < least_gain || saved <= cost + lent / kMostLentBytesPerByteSaved) return 0;
    if (gain >= kSureGain) relation.sure_share = 1.5 * real(related) / real(size);
    relation.is_close_twin = relation.rule == nullptr && !borrowed_.is_empty() &&
                             are_close(bytes, borrowed_.lent_to(alone).lent.front().bytes);
    bids_.push_back({&segment, std::move(relation), saved - cost});
    return gain;
  }

  u64 related_size(u64 tensor, const Relation& relation, const ChunkData& data) {
    if (relation.rule != nullptr) return size_with(relation.rule, data);
    const Rule* winner = rule_for(recipe_, *pool_[tensor].segment, pool_.input.catalog);
    u64 least = UINT64_MAX;
    for (const Rule& rule : recipe_.rules) {
      if (borrows_base(rule.steps) &&
          (&rule == winner || (rule.trial && matches_own(rule.match, tensor)))) {
        least = std::min(least, size_with(&rule, data));
      }
    }
    return least;
  }

  u64 size_with(const Rule* rule, const ChunkData& data) {
    const Arena::Frame frame(workspace_.coder.streams());
    const Program no_steps;
    return record_size(workspace_.coder.encode(rule != nullptr ? rule->steps : no_steps, data));
  }

  const Recipe& recipe_;
  const TensorPool& pool_;
  Workspace& workspace_;
  Notes& notes_;
  Borrowed borrowed_;
  std::map<std::tuple<u64, u64, u64>, u64> own_sizes_;  // By tensor and sample.
  std::vector<Bid> bids_;
};

}  // namespace

std::vector<Bid> try_suspects(const Recipe& recipe, const TensorPool& pool,
                              const std::vector<Inquiry>& inquiries, Run& run) {
  std::vector<std::vector<Bid>> found(inquiries.size());
  const u64 memory = pool.read_memory() + 2 * kMostSampleLoan;
  for_each_index(run, inquiries.size(), memory, [&](u64 index, Workspace& workspace) {
    const Segment& segment = *pool[inquiries[index].target].segment;
    found[index] =
        at([&] { return pool.input.catalog.describe_place(segment.file, segment.offset); },
           [&] { return Hearing(recipe, pool, workspace, run.host.notes).hear(inquiries[index]); });
  });
  std::vector<Bid> bids;
  for (std::vector<Bid>& some : found) {
    for (Bid& bid : std::exchange(some, {})) bids.push_back(std::move(bid));
  }
  return bids;
}

}  // namespace weightmill
