// The half of Archive that fetches what its records borrow.
#include <algorithm>

#include "archive/archive.hpp"
#include "program/coder_stage.hpp"

namespace weightmill {

Bytes Archive::borrow(const Loan& loan, const Chunk& chunk, Workspace& workspace) const {
  const Buffer bytes = workspace.coder.scratch().allocate(size_of(loan));
  Buffer rest = bytes;
  // Chunks that lend side by side mostly borrow from each other, and lend to many.
  const auto own = std::ranges::count(loan, LentRange::From::kSelf, &LentRange::from);
  const Keep keep = own > 1 ? Keep::kAll : Keep::kParts;
  for (const LentRange& range : loan) {
    const Buffer into = rest.first(range.size);
    rest = rest.subspan(range.size);
    if (range.from == LentRange::From::kSelf) {
      borrow_from_self(range, chunk, keep, into, workspace);
    } else if (range.from == LentRange::From::kBase) {
      borrow_from_base(range, chunk, into, workspace);
    } else {
      std::ranges::fill(into, 0);
    }
  }
  return bytes;
}

// The layout's references have no cycle, so neither this nor a wait in the cache can go on for
// ever.
void Archive::borrow_from_self(const LentRange& range, const Chunk& chunk, Keep keep, Buffer into,
                               Workspace& workspace) const {
  const ArchiveIndex& index = container_->index;
  if (!index.may_borrow(chunk, {range.file, 0, range.offset, range.size})) {
    damaged("the record borrows bytes that the manifest does not list for it");
  }
  at(
      [&] {
        return cat("it borrows from ", quote(index.path_of(range.file)), " at ", range.offset);
      },
      [&] { read(range.file, range.offset, into, workspace, keep); });
}

void Archive::borrow_from_base(const LentRange& range, const Chunk& chunk, Buffer into,
                               Workspace& workspace) const {
  if (!base_) fail_without_base();
  Borrower borrower{container_->index.path_of(chunk.file), {}};
  if (!container_->is_pipe()) borrower = {borrower.path, needs().base_files, needs().base_readers};
  at([&] { return "it needs " + describe_base(); },
     [&] { base_->lend(range, borrower, into, workspace); });
}

std::string Archive::describe_base() const {
  if (!missing_bases_.empty()) return missing_bases_;
  Names parts;
  for (const FamilyBase& base : layout().bases) parts.push_back(quote(base.name));
  if (!parts.empty()) return join(parts) + " of its family";
  std::string model = "the base model that it was packed against";
  if (container_->is_pipe()) return model;  // Its summary is still on its way.
  for (const FileEntry& file : needs().base_files) {
    parts.push_back(cat(quote(file.path), " with SHA-256 ", hex(*file.sha256)));
  }
  return parts.empty() ? model : cat(model, " (", join(parts), ')');
}

void Archive::fail_without_base() const {
  fail(WM_USAGE, "it needs ", describe_base(),
       layout().bases.empty() ? "; name that with --base"
                              : "; name its folder with --family, or its files with --base");
}

bool Archive::check_loans(const Chunk& chunk, Workspace& workspace) const {
  if (chunk.check && chunk.depth == 0) return false;
  Arena& arena = workspace.coder.scratch();
  const Arena::Frame frame(arena);
  const auto first_bytes = [&](u64 size) {
    return container_->load(chunk, std::min<u64>(size, chunk.record_size), arena);
  };
  Record preamble;
  try {
    preamble =
        read_preamble(first_bytes(preamble_size(first_bytes(kRecordPrefix))), layout().version);
  } catch (const Error& error) {
    // Damage is no fault of the base. Decoding will report it, with its file and tensor.
    if (error.status() != WM_DAMAGED) throw;
  }
  for (const Loan& loan : preamble.loans) {
    for (const LentRange& range : loan) {
      if (range.from != LentRange::From::kBase) continue;
      if (range.size > memory_) fail(WM_ENVIRONMENT, "a loan is past the memory limit");
      borrow_from_base(range, chunk, arena.allocate(range.size), workspace);
    }
  }
  return preamble.borrows(LentRange::From::kBase);
}

void Archive::require_needs(const Registry& registry) const {
  if (container_->is_pipe()) return;
  at([&] { return quote(name()); },
     [&] {
       for (const auto& [step, version] : needs().steps) {
         static_cast<void>(registry.require_decoder(step, version));
       }
       if (needs_base() && !base_) fail_without_base();
     });
}

void Archive::require_decodable(BaseCheck check, Run& run) const {
  require_needs(run.host.registry);
  if (container_->is_pipe() || !needs_base()) return;
  const std::deque<Chunk>& chunks = container_->index.chunks();
  const auto check_first = [&] {
    const Host::Lease workspace(run.host);
    for (const Chunk& chunk : chunks) {
      if (check_loans(chunk, *workspace)) return;
    }
  };
  const auto check_all = [&] {
    u64 total = 0;
    for (const Chunk& chunk : chunks) total += chunk.size;
    run.begin("checking the base", total);
    for_each_index(run, chunks.size(), 5 * layout().largest_chunk + nesting_memory(),
                   [&](u64 index, Workspace& workspace) {
                     run.advance(chunks[index].size);
                     check_loans(chunks[index], workspace);
                   });
  };
  at([&] { return quote(name()); },
     [&] { check == BaseCheck::kEveryLoan ? check_all() : check_first(); });
}

// While a chunk waits for its loans it holds them, its record and a place in the cache.
u64 Archive::nesting_memory() const {
  const u64 chunk = layout().largest_chunk;
  const u64 level = 2 * chunk + std::max(chunk, layout().largest_loan);
  const u64 behind = chain_length() > 1 || layout().largest_loan != 0 ? level : 0;
  return layout().reference_depth * level +
         (needs_base() && base_ ? behind + base_->nesting_memory() : 0);
}

}  // namespace weightmill
