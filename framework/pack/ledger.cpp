#include "pack/ledger.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "model/feed/file_feed.hpp"

namespace weightmill {
namespace {

std::uint8_t deeper_than(u64 depth) {
  return static_cast<std::uint8_t>(std::min<u64>(depth + 1, UINT8_MAX));
}

}  // namespace

std::vector<std::pair<u64, u64>> state_places(const Plan& plan) {
  constexpr u64 kLeastStretch = 4 * kMiB;
  std::vector<std::pair<u64, u64>> places;
  u64 last = 0;
  for (const PlannedChunk& chunk : plan.chunks) {
    if (chunk.offset == 0) last = 0;
    if (chunk.offset - last >= kLeastStretch) {
      places.emplace_back(chunk.span->file(), last = chunk.offset);
    }
  }
  return places;
}

Ledger::Ledger(const Plan& plan, const Input& input, Run& run)
    : plan_(plan), input_(input), run_(run) {
  if (plan.base == nullptr) return;
  base_digests_.emplace(plan.base->input(), Digests::Purpose::kRecord, run.host);
  base_files_used_.resize(plan.base->input().origins.size());
}

void Ledger::add(const PlannedChunk& chunk, Bytes preamble, const Borrowed& borrowed) {
  const Record record = read_preamble(preamble);
  for (const StoredStep& step : record.steps) outcome_.needs.steps[step.name] = step.wire_version;
  const bool borrows = !record.loans.empty();
  Pin pin{check_of(preamble), static_cast<std::uint8_t>(borrows ? 1 : 0)};
  borrowed.for_each_slice([&](const Slice& slice, Bytes bytes) {
    if (slice.from != LentRange::From::kBase) return;
    if (borrows) {
      const auto [known, is_new] = base_depths_.try_emplace(slice.index);
      if (is_new) known->second = plan_.base->depth_of(slice.index);
      pin.depth = std::max(pin.depth, deeper_than(known->second));
      base_files_used_[plan_.base->tensors()[slice.index].file] = true;
    }
    hash_in_passing(slice, bytes);
  });
  if (borrows && chunk.lenders != nullptr) {
    for (const u64 lender : *chunk.lenders) {
      pin.depth = std::max(pin.depth, deeper_than(repeat_depths_[lender]));
    }
    repeat_depths_[&chunk - plan_.chunks.data()] = pin.depth;
  }
  if (chunk.span->stands_alone) {
    linked_.push_back({outcome_.pins.size(), chunk.span, borrowed.are_kin_in(record)});
  }
  outcome_.pins.push_back(pin);
}

// A base whose tensors are in the input's order is thus read only once.
void Ledger::hash_in_passing(const Slice& slice, Bytes bytes) {
  const TensorSet& tensors = plan_.base->tensors();
  const TensorEntry& tensor = tensors[slice.index];
  if (!base_files_used_[tensor.file] || plan_.base->input().origins[tensor.file].is_archive() ||
      !tensors.lies_as_read(slice.index)) {
    return;
  }
  const u64 offset = tensor.parts[slice.part].offset + slice.offset;
  base_digests_->catch_up(tensor.file, offset, run_);
  base_digests_->feed(tensor.file, offset, bytes);
}

// A creditor may come after its debtor, so this takes a round for each link of a chain.
void Ledger::settle_depths() {
  std::map<const Segment*, std::uint8_t> depths;
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const auto& [index, span, took_kin] : linked_) {
      std::uint8_t& depth = outcome_.pins[index].depth;
      if (took_kin) {
        for (const Segment* one : span->relation->kin) {
          depth = std::max(depth, deeper_than(depths[one]));
        }
      } else if (depth != 0 && span->relation != nullptr) {
        for (const Relation::Creditor& creditor : span->relation->creditors) {
          depth = std::max(depth, deeper_than(depths[creditor.tensor.segment]));
        }
      }
      std::uint8_t& deepest = depths[span->segments.data()];
      has_changed = has_changed || depth > deepest;
      deepest = std::max(deepest, depth);
    }
  }
}

// The loans' checksums pin the base. These digests tell the user which model that is.
void Ledger::list_base_files() {
  const Input& base = plan_.base->input();
  if (std::ranges::count(base_files_used_, true) == 0) {
    run_.host.notes.add(
        "the recipe borrowed nothing from the base, so the archive does not need it");
    return;
  }
  for (const std::string& name : plan_.base->files_among(input_, base_files_used_)) {
    run_.host.notes.add("warning: " + base_among_sources(name));
  }
  const std::set<std::string>& readers = base.provenance->unbundled_readers;
  outcome_.needs.base_readers.assign(readers.begin(), readers.end());
  run_.begin("hashing the base", 0);
  std::vector<bool> unknown = base_files_used_;
  for (u64 file = 0; file < unknown.size(); ++file) {
    unknown[file] = unknown[file] && base.origins[file].is_archive() && !base.expected_digest(file);
  }
  FileFeed feed(base, {.purpose = Digests::Purpose::kRecord, .only = unknown}, run_);
  for (u64 file = 0; file < unknown.size(); ++file) {
    if (!base_files_used_[file] || base.origins[file].is_archive()) continue;
    base_digests_->catch_up(file, base.catalog.files[file].size, run_);
  }
  feed.drain();
  for (u64 file = 0; file < unknown.size(); ++file) {
    if (!base_files_used_[file]) continue;
    FileEntry& entry = outcome_.needs.base_files.emplace_back(base.catalog.files[file]);
    entry.sha256 = unknown[file]                     ? feed.digests()[file]
                   : base.origins[file].is_archive() ? base.expected_digest(file)
                                                     : base_digests_->result(file);
  }
}

Outcome Ledger::close() {
  settle_depths();
  if (plan_.base != nullptr) list_base_files();
  return std::move(outcome_);
}

}  // namespace weightmill
