#include "pack/repeats.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "model/read_hints.hpp"
#include "pack/cuts.hpp"
#include "pack/landmarks.hpp"
#include "pack/scout.hpp"
#include "pack/stocks.hpp"
#include "program/coder_stage.hpp"

namespace weightmill {
namespace {

/// A smaller input is as quickly read as sampled.
constexpr u64 kLeastScouted = 4 * kMiB;
/// In a smaller input, a chunk that the scout passed by could be much of the whole.
constexpr u64 kLeastPlain = 16 * kMiB;
/// Landmarks are held for about this much of the input at a time.
constexpr u64 kScanBatch = 64 * kMiB;

// Borrowing slows reads and spreads damage, so this share of the landmarks must be repeats: of a
// chunk, and of the input. The bytes that they stand for must pay for the references too.
constexpr u64 kLeastShare = 128;
constexpr u64 kLeastLandmarks = 3;
constexpr u64 kLeastRepeatedBytes = 4 * kKiB;

constexpr u64 kFineSpacing = kLandmarkSpacing / 16;
constexpr u64 kFewLandmarks = 32;

u64 spacing_for(const PlannedChunk& chunk) {
  return chunk.size < 16 * kKiB ? kFineSpacing : kLandmarkSpacing;
}

/// How deep the relations are: what borrows from a creditor stands at most this high above it.
u64 height_of_relations(const Relations& relations) {
  u64 height = 0;
  for (const auto& entry : depths_of(relations)) height = std::max(height, entry.second);
  return height;
}

/// Takes the chunks in order, and chooses the lenders of each.
class RepeatMatcher {
 public:
  RepeatMatcher(const Recipe& recipe, const Plan& plan, const Stocks& stocks, u64 total_bytes)
      : recipe_(recipe),
        plan_(plan),
        stocks_(stocks),
        creditor_depth_(recipe.depth - height_of_relations(plan.relations)),
        sightings_(std::bit_ceil(std::min(total_bytes / 8 + 1, kMostSightings))) {}

  void add(const PlannedChunk& chunk, const std::vector<u64>& landmarks) {
    std::map<u64, u64> votes;  // For each earlier chunk, the bytes that shared landmarks stand for.
    if (const auto stock = stocks_.find(&chunk); stock != stocks_.end()) {
      for (const u64 holder : stock->second) votes[holder] = chunk.size / kShareOfStock;
    }
    for (const u64 landmark : landmarks) {
      const std::optional<u64> holder = holder_of(landmark);
      if (holder)
        votes[*holder] += std::max(spacing_for(chunk), spacing_for(plan_.chunks[*holder]));
    }
    const Choice choice = choose(chunk, votes, landmarks.size() * spacing_for(chunk));
    const u64 index = &chunk - plan_.chunks.data();
    // A landmark stays with the chunk that first had it, which keeps chains short.
    for (const u64 landmark : landmarks) {
      const std::optional<u64> holder = holder_of(landmark);
      if (holder && std::ranges::binary_search(choice.lenders, *holder)) continue;
      sighting_of(landmark) = {tag_of(landmark), static_cast<std::uint32_t>(index)};
    }
    all_bytes_ += landmarks.size() * spacing_for(chunk);
    repeated_bytes_ += choice.votes;
    if (!choice.lenders.empty()) choices_.emplace(index, choice);
  }

  /// The lenders of each chunk that has any, by their numbers.
  [[nodiscard]] std::map<u64, std::vector<u64>> result() const {
    std::map<u64, std::vector<u64>> lenders;
    if (repeated_bytes_ < std::max(kLeastRepeatedBytes, all_bytes_ / kLeastShare)) return {};
    for (const auto& [index, choice] : choices_) lenders.emplace(index, choice.lenders);
    return lenders;
  }

 private:
  /// New landmarks replace old ones, so this many remember some tens of MiB.
  static constexpr u64 kMostSightings = u64{1} << 18;

  struct Sighting {
    std::uint32_t tag = 0;
    std::uint32_t chunk = 0;
  };
  struct Choice {
    std::vector<u64> lenders = {};
    u64 votes = 0;
    u64 depth = 0;
    u64 decoded_bytes = 0;  // Of other chunks, to read this one.
  };

  static std::uint32_t tag_of(u64 landmark) {
    return static_cast<std::uint32_t>(landmark >> 32) | 1;
  }
  Sighting& sighting_of(u64 landmark) { return sightings_[landmark & (sightings_.size() - 1)]; }
  std::optional<u64> holder_of(u64 landmark) {
    const Sighting& sighting = sighting_of(landmark);
    return sighting.tag == tag_of(landmark) ? std::optional<u64>(sighting.chunk) : std::nullopt;
  }

  [[nodiscard]] const Choice& choice_of(u64 index) const {
    static const Choice kNone;
    const auto found = choices_.find(index);
    return found != choices_.end() ? found->second : kNone;
  }

  /// Takes the chunks with the most votes, as far as the window and the depth allow.
  [[nodiscard]] Choice choose(const PlannedChunk& chunk, const std::map<u64, u64>& votes,
                              u64 most_votes) const {
    std::vector<std::pair<u64, u64>> ranked(votes.begin(), votes.end());
    std::ranges::stable_sort(ranked, std::greater(), &std::pair<u64, u64>::second);
    const u64 most_depth = chunk.span->stands_alone ? creditor_depth_ : recipe_.depth;
    // A window of that length overlaps one chunk more. A small chunk must not index so much.
    const u64 most_lent =
        std::min(recipe_.window + recipe_.chunk_size, kMostLentPerByte * chunk.size);
    Choice choice;
    u64 lent = 0;
    for (const auto& [index, count] : ranked) {
      const Choice& theirs = choice_of(index);
      const u64 size = plan_.chunks[index].size;
      const u64 decoded = choice.decoded_bytes + size + theirs.decoded_bytes;
      if (choice.lenders.size() == limits::kLoans || count * kLeastShareOfLender < choice.votes)
        break;
      if (theirs.depth >= most_depth || lent + size > most_lent ||
          decoded > recipe_.depth * (recipe_.window + recipe_.chunk_size)) {
        continue;
      }
      lent += size;
      choice.lenders.push_back(index);
      choice.votes += count;
      choice.depth = std::max(choice.depth, theirs.depth + 1);
      choice.decoded_bytes = decoded;
    }
    if (choice.votes < std::max(kLeastLandmarks * spacing_for(chunk), most_votes / kLeastShare))
      return {};
    std::ranges::sort(choice.lenders);
    return choice;
  }

  static constexpr u64 kMostLentPerByte = 256;
  /// A holder of a stock counts as if this share of the chunk were copied from it.
  static constexpr u64 kShareOfStock = 16;
  /// A further lender must bring this share of the votes that the others have.
  static constexpr u64 kLeastShareOfLender = 256;

  const Recipe& recipe_;
  const Plan& plan_;
  const Stocks& stocks_;
  u64 creditor_depth_;
  std::vector<Sighting> sightings_;
  std::map<u64, Choice> choices_;
  u64 all_bytes_ = 0;
  u64 repeated_bytes_ = 0;
};

void scan_batch(std::span<const PlannedChunk* const> chunks, u64 largest, const Input& input,
                RepeatMatcher& matcher, Run& run) {
  ReadHints hints(input);
  for (const PlannedChunk* chunk : chunks)
    hints.add(chunk->span->file(), chunk->offset, chunk->size);
  hints.give();
  std::vector<std::vector<u64>> landmarks(chunks.size());
  for_each_index(
      run, chunks.size(), input.read_memory() + 2 * largest, [&](u64 index, Workspace& workspace) {
        const PlannedChunk& chunk = *chunks[index];
        const Arena::Frame frame(workspace.coder.scratch());
        const Buffer bytes = workspace.coder.scratch().allocate(chunk.size);
        input.read(chunk.span->file(), chunk.offset, bytes, workspace);
        landmarks[index] = landmarks_of(bytes, spacing_for(chunk));
        // A short period has few places to choose from, so finer ones must do.
        if (landmarks[index].size() < kFewLandmarks && spacing_for(chunk) != kFineSpacing) {
          landmarks[index] = landmarks_of(bytes, kFineSpacing);
        }
        run.advance(chunk.size);
      });
  for (u64 index = 0; index < chunks.size(); ++index) matcher.add(*chunks[index], landmarks[index]);
}

void add_repeat_references(Plan& plan) {
  Layout& layout = plan.layout;
  for (const auto& [index, lenders] : plan.repeats) {
    PlannedChunk& chunk = plan.chunks[index];
    chunk.lenders = &lenders;
    Reference& reference = layout.references.emplace_back(Reference{chunk.holds(), {}});
    u64 lent = 0;
    for (const u64 lender : lenders) {
      reference.lenders.push_back(plan.chunks[lender].holds());
      lent += plan.chunks[lender].size;
    }
    if (lent > chunk.size) layout.largest_loan = std::max(layout.largest_loan, lent);
  }
  std::ranges::sort(layout.references, {}, [](const Reference& reference) {
    return std::pair(reference.holds.index, reference.holds.offset);
  });
}

void scan(std::span<const PlannedChunk* const> chunks, u64 largest, const Input& input,
          RepeatMatcher& matcher, Run& run) {
  for (auto first = chunks.begin(), end = first; first != chunks.end(); first = end) {
    for (u64 held = 0; end != chunks.end() && held < kScanBatch; ++end) {
      held += (*end)->size * (kLandmarkSpacing / spacing_for(**end));
    }
    scan_batch({first, end}, largest, input, matcher, run);
  }
}

}  // namespace

void find_repeats(const Recipe& recipe, const Input& input, bool may_lend, Plan& plan, Run& run) {
  std::vector<const PlannedChunk*> chunks = plan.free_chunks();
  u64 total = 0;
  for (const PlannedChunk* chunk : chunks) total += chunk->size;
  if (total < kLeastRepeatedBytes) return;
  run.begin("finding repeats", 0);
  const auto look = [&] {
    return total > kLeastScouted ? scout(chunks, recipe.window, input, run) : Scouting();
  };
  Scouting found = look();
  if (total > kLeastPlain) plan.scouting = found;
  if (!plan.scouting.has_patterns) return;
  if (mark_patterned(recipe, input, total <= kLeastPlain, plan, run)) {
    cut_into_chunks(plan, recipe);
    chunks = plan.free_chunks();
    if (may_lend) found = look();
  }
  if (!may_lend || chunks.size() < 2) return;

  const Stocks stocks = find_stocks(chunks, recipe, input, plan, run);
  if (!found.has_repeats && stocks.empty()) return;
  RepeatMatcher matcher(recipe, plan, stocks, total);
  if (found.has_repeats) {
    run.begin("finding repeats", total);
    scan(chunks, plan.layout.largest_chunk, input, matcher, run);
  } else {
    for (const PlannedChunk* chunk : chunks) matcher.add(*chunk, {});
  }
  plan.repeats = matcher.result();
  add_repeat_references(plan);
}

}  // namespace weightmill
