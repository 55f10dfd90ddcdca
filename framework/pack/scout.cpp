// A probe reads one long stretch, and a short piece at every such length before it. Whatever the
// distance of a copy that the stretch lies in, one piece then lies in its source:
//
//     ..#.......#.......#....|..........########....
//        pieces              ^ its chunk starts  stretch
#include "pack/scout.hpp"

#include <algorithm>

#include "model/read_hints.hpp"
#include "pack/forecast.hpp"
#include "pack/landmarks.hpp"
#include "pack/phrases.hpp"
#include "program/coder_stage.hpp"

namespace weightmill {
namespace {

// Tuned: time against certainty.
constexpr u64 kScoutProbes = 24;
constexpr u64 kPiecesInWindow = 32;
constexpr u64 kProbePiece = kKiB;

struct Probe {
  std::vector<Range> stretch;
  std::vector<Range> outer_pieces;  ///< In earlier chunks.
  std::vector<Range> inner_pieces;
  const char* type;  ///< Where the stretch starts.
  Scouting found{};
};

/// The chunks, end to end.
class ChunkRow {
 public:
  explicit ChunkRow(std::span<const PlannedChunk* const> chunks) : chunks_(chunks) {
    for (const PlannedChunk* chunk : chunks) starts_.push_back(starts_.back() + chunk->size);
  }

  [[nodiscard]] u64 size() const { return starts_.back(); }
  [[nodiscard]] u64 start_of_chunk_at(u64 place) const { return starts_[chunk_at(place)]; }
  [[nodiscard]] const char* type_at(u64 place) const {
    return chunks_[chunk_at(place)]->span->type.name;
  }

  void add_ranges(u64 start, u64 end, std::vector<Range>& ranges) const {
    for (u64 index = chunk_at(start); start < std::min(end, size()); start = starts_[++index]) {
      const PlannedChunk& chunk = *chunks_[index];
      ranges.push_back({chunk.span->file(), 0, chunk.offset + start - starts_[index],
                        std::min(end, starts_[index + 1]) - start});
    }
  }

 private:
  [[nodiscard]] u64 chunk_at(u64 place) const {
    return std::ranges::upper_bound(starts_, place) - starts_.begin() - 1;
  }

  std::span<const PlannedChunk* const> chunks_;
  std::vector<u64> starts_{0};
};

/// Every other probe is moved to the start of its chunk, where a cut loses the nearest repeats.
Probe place_probe(u64 number, const ChunkRow& row, u64 window) {
  const u64 length = std::max(kProbePiece, window / kPiecesInWindow);
  const u64 place = row.size() / (2 * kScoutProbes) * (2 * number + 1);
  const u64 cut = row.start_of_chunk_at(place);
  const u64 start = number % 2 == 0 ? cut : place;
  Probe probe{};
  probe.type = row.type_at(place);
  for (u64 back = kPiecesInWindow + 1; back > 0; --back) {
    // The nearest piece ends where the stretch starts.
    const u64 distance = (back - 1) * length + kProbePiece;
    if (distance > start) continue;
    const u64 end = start - distance + kProbePiece;
    row.add_ranges(start - distance, end, end <= cut ? probe.outer_pieces : probe.inner_pieces);
  }
  row.add_ranges(start, start + length + kProbePiece, probe.stretch);
  return probe;
}

Scouting run_probe(const Probe& probe, u64 window, const Input& input, Workspace& workspace) {
  Arena& scratch = workspace.coder.scratch();
  const Arena::Frame frame(scratch);
  const auto landmarks_in = [&](const std::vector<Range>& pieces) {
    return landmarks_of(input.gather(pieces, workspace), kLandmarkSpacing);
  };
  const std::vector<u64> outer = landmarks_in(probe.outer_pieces);
  const std::vector<u64> inner = landmarks_in(probe.inner_pieces);
  const Bytes stretch = input.gather(probe.stretch, workspace);
  const std::vector<u64> own = landmarks_of(stretch, kLandmarkSpacing);
  const auto is_own = [&](u64 landmark) { return std::ranges::binary_search(own, landmark); };
  const bool has_repeats = std::ranges::any_of(outer, is_own);
  const auto [size, by_bytes, by_words] = forecast_size({.bytes = stretch}, {16, 1}, scratch);
  const u64 least = std::min(size, size_by_phrases(stretch, window, by_bytes, scratch));
  return {has_repeats,
          has_repeats || std::ranges::any_of(inner, is_own) || least < by_bytes - by_bytes / 32};
}

const char* plain_type(const std::vector<Probe>& probes) {
  for (const Probe& probe : probes) {
    const auto count = static_cast<u64>(std::ranges::count(probes, probe.type, &Probe::type));
    if (4 * count < 3 * kScoutProbes) continue;
    const auto spoils = [&](const Probe& one) {
      return one.type == probe.type && one.found.has_patterns;
    };
    return std::ranges::any_of(probes, spoils) ? nullptr : probe.type;
  }
  return nullptr;
}

}  // namespace

Scouting scout(std::span<const PlannedChunk* const> chunks, u64 window, const Input& input,
               Run& run) {
  const ChunkRow row(chunks);
  std::vector<Probe> probes;
  ReadHints hints(input);
  for (u64 number = 0; number < kScoutProbes; ++number) {
    const Probe& probe = probes.emplace_back(place_probe(number, row, window));
    for (const auto* ranges : {&probe.outer_pieces, &probe.inner_pieces, &probe.stretch}) {
      for (const Range& range : *ranges) hints.add(range.index, range.offset, range.size);
    }
  }
  hints.give();
  for_each_index(run, kScoutProbes, input.read_memory() + window / 8,
                 [&](u64 number, Workspace& workspace) {
                   probes[number].found = run_probe(probes[number], window, input, workspace);
                 });
  // One hit may be a header or a few rows of padding, which are nothing to a large model.
  constexpr u64 kLargeInput = 32 * kMiB;
  const auto is_common = [&](bool Scouting::*finding) {
    return std::ranges::count_if(probes, [&](const Probe& one) { return one.found.*finding; }) >=
           (row.size() < kLargeInput ? 1 : 2);
  };
  const auto patterned = static_cast<u64>(
      std::ranges::count_if(probes, [](const Probe& one) { return one.found.has_patterns; }));
  return {is_common(&Scouting::has_repeats), is_common(&Scouting::has_patterns),
          4 * patterned <= kScoutProbes, plain_type(probes)};
}

bool mark_patterned(const Recipe& recipe, const Input& input, bool is_small, Plan& plan, Run& run) {
  const std::vector<const PlannedChunk*> chunks = plan.free_chunks();
  bool has_any = false;
  for (auto first = chunks.begin(), end = first; first != chunks.end(); first = end) {
    Span& span = plan.spans[(*first)->span - plan.spans.data()];
    end = std::find_if(first, chunks.end(), [&](auto* chunk) { return chunk->span != &span; });
    if ((*first)->size <= recipe.pattern_chunk_size || span.segments.front().tensor == nullptr) {
      continue;
    }
    span.has_pattern = is_small || scout({first, end}, recipe.window, input, run).has_patterns;
    has_any = has_any || span.has_pattern;
  }
  return has_any;
}

}  // namespace weightmill
