#include "pack/chunk_encoder.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "pack/phrases.hpp"
#include "pack/statistics.hpp"

namespace weightmill {
namespace {

Stream stream_of(const Span& span, Bytes bytes = {}) {
  return {nullptr, span.type, span.row_bytes, bytes};
}

bool promises(const SizeForecast& forecast, const Rule& rule, const Contest& contest,
              u64 strictness = 1) {
  // A sample sees only some of the short copies, so those that it saw count for more.
  const u64 hoped =
      forecast.size - std::min(forecast.size, (forecast.by_words - forecast.size) / 4);
  // No forecast tells two settings of one codec apart. Any repeats are then reason enough.
  const bool is_kin = !rule.steps.empty() && contest.is_led_by(rule.steps.back());
  const u64 bar = std::max(contest.least(), is_kin ? forecast.by_bytes : 0);
  return 100 * hoped + strictness * rule.forecast * bar <= 100 * bar;
}

bool lacks_loan(const Rule& rule, const ChunkData& data) {
  const bool has_loan = !data.loans.empty();
  const bool has_earlier = has_loan && data.lent.front().name != nullptr;
  return (borrows(rule.steps, kEarlierStream) && !has_earlier) ||
         (borrows_base(rule.steps) && (!has_loan || has_earlier));
}

Wants wants_of_repeat(const std::vector<u64>& lenders, const Plan& plan) {
  Wants wants{{{}}, {Stream{.name = kEarlierStream}}};
  for (const u64 lender : lenders) {
    const Range range = plan.chunks[lender].holds();
    wants.slices.front().push_back(
        {LentRange::From::kSelf, range.size, range.index, 0, range.offset});
  }
  return wants;
}

}  // namespace

std::vector<const Rule*> ChunkEncoder::trials_of(const Span& span) const {
  std::vector<const Rule*> trials;
  for (const Rule& rule : recipe_.rules) {
    if (rule.trial && matches(rule.match, span.segments.front(), input_.catalog)) {
      trials.push_back(&rule);
    }
  }
  return trials;
}

std::vector<Slice> ChunkEncoder::counterparts(const PlannedChunk& chunk) const {
  const std::string& path = input_.catalog.files[chunk.span->file()].path;
  std::vector<Slice> found;
  for (const Segment& segment : chunk.span->segments) {
    const u64 start = std::max(segment.offset, chunk.offset);
    const u64 end = std::min(segment.offset + segment.size, chunk.offset + chunk.size);
    if (end <= start) continue;
    const u64 size = end - start;
    u64 lent = 0;
    const bool may_borrow = segment.tensor && !plan_.relations.without_base.contains(&segment);
    if (const auto theirs =
            may_borrow ? plan_.base->counterpart(*segment.tensor, path) : std::nullopt) {
      const auto part = static_cast<u64>(segment.part - segment.tensor->parts.data());
      const u64 offset = start - segment.part->offset;
      const u64 their_size = plan_.base->tensors()[*theirs].parts[part].size;
      lent = std::min(size, their_size - std::min(offset, their_size));
      if (lent != 0) found.push_back({LentRange::From::kBase, lent, *theirs, part, offset});
    }
    if (lent == size) continue;
    if (found.empty() || found.back().from != LentRange::From::kZeros) {
      found.push_back({LentRange::From::kZeros, 0});
    }
    found.back().size += size - lent;
  }
  return found;
}

Wants ChunkEncoder::wants(const PlannedChunk& chunk) const {
  const Span& span = *chunk.span;
  if (span.relation != nullptr) {
    return wants_of(*span.relation, stream_of(span), chunk.offset - span.offset(), chunk.size);
  }
  if (chunk.lenders != nullptr) return wants_of_repeat(*chunk.lenders, plan_);
  if (plan_.base == nullptr) return {};
  std::vector<const Rule*> rules = trials_of(span);
  if (span.rule != nullptr) rules.push_back(span.rule);
  if (std::ranges::none_of(rules, [](auto* rule) { return borrows_base(rule->steps); })) return {};
  std::vector<Slice> found = counterparts(chunk);
  if (found.size() == 1 && found.front().from == LentRange::From::kZeros) return {};
  // The names of very many tiny tensors would not fit in a record's preamble.
  u64 listing = 0;
  for (const Slice& slice : found) {
    const bool is_named = slice.from == LentRange::From::kBase;
    listing += 32 + (is_named ? plan_.base->tensors()[slice.index].name.size() : 0);
  }
  if (listing > limits::kPreambleBytes / 2) return {};
  return {{std::move(found)}, {stream_of(span)}};
}

// The errors of many chunks even out. A small input has few, so each gets a closer look.
SizeForecast ChunkEncoder::forecast_for(const Stream& chunk, const Rule& rule,
                                        const Contest& contest, Arena& scratch) const {
  constexpr u64 kWindowsForOnePercent = 48;
  constexpr u64 kManyChunks = 16 * kMiB;
  constexpr u64 kMostCloser = 8;
  const u64 windows = std::max<u64>(kWindowsForOnePercent / rule.forecast, 8);
  const bool looks_plain =
      !plan_.scouting.has_patterns || chunk.type.name == plan_.scouting.plain_type;
  if (looks_plain) {
    const SizeForecast rough = forecast_size(chunk, {windows / 4, 4}, scratch);
    if (!promises(rough, rule, contest)) return rough;
  }
  const u64 closer = std::clamp<u64>(kManyChunks / input_bytes_, 1, kMostCloser);
  SizeForecast close = forecast_size(chunk, {windows * closer, 1}, scratch);
  if (looks_plain || promises(close, rule, contest)) return close;

  constexpr u64 kWorthPhrases = 128 * kKiB;  // A smaller chunk is coded in about that time.
  if (const u64 size = chunk.bytes.size(); size >= kWorthPhrases) {
    close.size = std::min(close.size, size_by_phrases(chunk.bytes, size, close.by_bytes, scratch));
  }
  // Copies were sought at the starts of whole blocks. Those of a part of each, or at an odd
  // distance, take a slower search.
  const bool may_hide_copies = chunk.type.block_bytes > 1 && (closer > 1 || !plan_.repeats.empty());
  if (!may_hide_copies || promises(close, rule, contest)) return close;
  return forecast_size({.bytes = chunk.bytes}, {windows * closer, 1}, scratch);
}

const Rule* ChunkEncoder::encode(const PlannedChunk& chunk, Bytes bytes, const Borrowed& borrowed,
                                 Check check, Workspace& workspace, RecordBytes& record) const {
  const Span& span = *chunk.span;
  const Relation* relation = span.relation;
  const Rule* related = relation != nullptr ? relation->rule : nullptr;
  const ChunkData alone{stream_of(span, bytes),
                        span.segments.front().position() + (chunk.offset - span.offset())};
  const ChunkData lent = borrowed.lent_to(alone, related != nullptr ? relation->terms : Bytes());
  const ChunkData& for_rules = related != nullptr ? alone : lent;
  const ChunkData with_kin = borrowed.has_kin() ? borrowed.kin_lent_to(alone) : for_rules;
  const auto data_for = [&](const Rule* rule) -> const ChunkData& {
    return rule != nullptr && borrows(rule->steps, kEarlierStream) ? with_kin : for_rules;
  };
  std::vector<const Rule*> trials = trials_of(span);
  std::erase_if(trials, [&](const Rule* rule) {
    return lacks_loan(*rule, data_for(rule)) ||
           (span.rule != nullptr && rule->steps == span.rule->steps);
  });

  // What a trial found to be sure goes first, since it may spare the others.
  const double sure_size =
      relation != nullptr && !borrowed.has_kin() ? relation->sure_share * real(chunk.size) : 0;
  record.open(chunk.size);
  Contest contest(workspace.coder, span.rule, sure_size, record);
  if (related != nullptr) contest.enter(related, lent);
  if (sure_size == 0) contest.enter(span.rule, data_for(span.rule));
  for (const Rule* rule : trials) {
    if (rule->forecast == 0) contest.enter(rule, data_for(rule));
  }
  if (sure_size != 0) contest.enter(span.rule, data_for(span.rule));

  // All these are judged before any runs: a forecast is too rough to choose among them.
  std::optional<SizeForecast> forecast;
  // Scales and the like are little of the archive, and their trials would take much of the time.
  const bool is_minor = plan_.scouting.is_mostly_plain && contest.least() <= chunk.size / 16 * 9;
  const u64 strictness = is_minor ? 4 : 1;
  std::erase_if(trials, [&](const Rule* rule) {
    if (rule->forecast == 0 || contest.is_settled()) return true;
    if (contest.defies_forecasts(chunk.size / 4 / strictness)) return false;
    if (!forecast) forecast = forecast_for(alone.stream, *rule, contest, workspace.coder.scratch());
    return !promises(*forecast, *rule, contest, strictness);
  });
  for (const Rule* rule : trials) contest.enter(rule, data_for(rule));
  record.close();
  if (check == Check::kFull) contest.check();
  return contest.winner();
}

u64 ChunkEncoder::loan_memory() const {
  const bool borrows = plan_.base != nullptr || !plan_.layout.references.empty() ||
                       !plan_.relations.by_target.empty();
  return borrows ? std::max(plan_.layout.largest_chunk, plan_.layout.largest_loan) : 0;
}

u64 ChunkEncoder::memory(Host& host, u64 besides) const {
  const u64 most = most_memory(host, true);
  if (besides + most <= host.memory) return most;
  const u64 least = most_memory(host, false);
  if (besides + least > host.memory) return least;
  host.notes.add(
      cat("warning: on data that is not ordinary weights, the recipe's trials may take up to ",
          (besides + most + kMiB - 1) / kMiB, " MiB, which is more than --memory"));
  return host.memory - besides;
}

u64 ChunkEncoder::most_memory(Host& host, bool with_trials) const {
  const Host::Lease workspace(host);
  const u64 chunk = plan_.layout.largest_chunk;
  std::set<const Rule*> rules;
  for (const Span& span : plan_.spans) rules.insert(span.rule);
  for (const auto& entry : plan_.relations.by_target) rules.insert(entry.second.rule);
  u64 programs = plan_.relations.by_target.empty() ? 1 : 2;
  for (const Rule& rule : recipe_.rules) {
    if (!rule.trial || (loan_memory() == 0 && borrows_base(rule.steps))) continue;
    if (!with_trials && !borrows_base(rule.steps)) continue;
    if (borrows(rule.steps, kEarlierStream) && !plan_.lends_repeats()) continue;
    rules.insert(&rule);
    ++programs;
  }
  rules.erase(nullptr);
  // Each plugin keeps its state from chunk to chunk.
  std::map<const Plugin*, u64> by_plugin;
  for (const Rule* rule : rules) {
    const u64 size = chunk + (borrows(rule->steps, kEarlierStream) ? loan_memory() : 0);
    for (const Step& step : rule->steps) {
      u64& most = by_plugin[&step.settings.plugin()];
      most = std::max(most, workspace->coder.step_memory(step, size));
    }
  }
  // A program's streams come to about two chunks, and so does its check. Those that lose are
  // dropped.
  constexpr u64 kMostLeaders = 3;
  u64 total = 2 * (std::min(programs, kMostLeaders) + 1) * chunk;
  for (const auto& plugin : by_plugin) total += plugin.second;
  return total + (plan_.base != nullptr ? plan_.base->input().read_memory() : 0);
}

}  // namespace weightmill
