#include "model/input.hpp"

#include <algorithm>

#include "model/base_model.hpp"

namespace weightmill {
namespace {

/// Adds the file and tensor to an archive's errors.
template <class Body>
auto within_file(const Input& input, u64 file, u64 offset, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    const std::string name = quote(input.origins[file].name());
    std::string_view cause = error.what();
    if (error.status() == WM_CANCELLED) throw;
    if (cause.starts_with(name + ": ")) cause.remove_prefix(name.size() + 2);
    fail(error.status(), name, ": ", input.catalog.describe_place(file, offset), ": ", cause);
  }
}

}  // namespace

void Input::read(u64 file, u64 offset, Buffer into, Workspace& workspace) const {
  const Origin& origin = origins[file];
  if (!origin.archive) return origin.source->read(offset, into);
  within_file(*this, file, offset,
              [&] { origin.archive->read(origin.file, offset, into, workspace); });
}

Bytes Input::gather(std::span<const Range> ranges, Workspace& workspace) const {
  u64 size = 0;
  for (const Range& range : ranges) size += range.size;
  const Buffer bytes = workspace.coder.scratch().allocate(size);
  Buffer rest = bytes;
  for (const Range& range : ranges) {
    read(range.index, range.offset, rest.first(range.size), workspace);
    rest = rest.subspan(range.size);
  }
  return bytes;
}

void Input::let_go(const Range& run) const {
  const Origin& origin = origins[run.index];
  origin.archive ? origin.archive->container().let_go(origin.file, run.offset)
                 : origin.source->let_go({run.offset, run.size});
}

u64 Input::run_length(u64 file, u64 offset) const {
  const Origin& origin = origins[file];
  const auto measure = [&] { return origin.archive->run_length(origin.file, offset); };
  return std::min(origin.archive ? within_file(*this, file, offset, measure) : kPieceBytes,
                  catalog.files[file].size - offset);
}

u64 Input::largest_run() const {
  u64 largest = kPieceBytes;
  for (const auto& archive : archives) largest = std::max(largest, archive->layout().largest_chunk);
  return largest;
}

// A record, the streams that it decodes to, the steps' own memory, and the cache.
u64 Input::read_memory() const {
  return archives.empty() ? 0 : 6 * largest_run() + nesting_memory();
}

u64 Input::nesting_memory() const {
  u64 most = 0;
  for (const auto& archive : archives) most = std::max(most, archive->nesting_memory());
  return most;
}

u64 Input::depth_of(const Range& range) const {
  const Origin& origin = origins[range.index];
  if (!origin.archive) return 0;
  return origin.archive->container().index.depth_of({origin.file, 0, range.offset, range.size});
}

std::optional<Digest> Input::expected_digest(u64 file) const {
  const Origin& origin = origins[file];
  return origin.archive ? origin.archive->container().digest(origin.file)
                        : origin.source->named_digests().sha256;
}

void Input::require_unchanged(u64 file) const {
  const Origin& origin = origins[file];
  origin.archive ? origin.archive->container().require_unchanged()
                 : origin.source->require_unchanged();
}

void Input::finish() const {
  for (const auto& archive : archives) archive->container().finish();
  for (const Origin& origin : origins) {
    if (origin.source) origin.source->require_still_there();
  }
}

bool Input::has_pipe() const {
  return std::ranges::any_of(archives,
                             [](auto& archive) { return archive->container().is_pipe(); });
}

bool Input::needs_base() const {
  return std::ranges::any_of(archives,
                             [](auto& archive) { return !archive->needs().base_files.empty(); });
}

u64 Input::stored_bytes() const {
  u64 total = 0;
  for (const auto& archive : archives) total += archive->size();
  std::set<std::string> locations;
  for (u64 file = 0; file < origins.size(); ++file) {
    if (origins[file].is_archive()) continue;
    const std::string location =
        provenance->linked_files != 0 ? origins[file].source->location() : "";
    if (location.empty() || locations.insert(location).second) total += catalog.files[file].size;
  }
  return total;
}

std::string Input::show(u64 file) const {
  return quote(origins[file].name()) +
         (origins[file].is_archive() ? ": file " + quote(catalog.files[file].path) : "");
}

Input Input::subset(const std::vector<bool>& keep) const {
  Input part{{},         {},        archives,      provenance, cache, base, further_bases,
             unreadable, rivalries, allow_damaged, way_past};
  part.catalog.add_from(catalog, keep);
  for (u64 file = 0; file < origins.size(); ++file) {
    if (keep[file]) part.origins.push_back(origins[file]);
  }
  return part;
}

std::vector<const BaseModel*> Input::all_bases() const {
  std::vector<const BaseModel*> all;
  const auto add_those_of = [&](const Input& input) {
    if (input.base) all.push_back(input.base.get());
    for (const auto& further : input.further_bases) {
      if (std::ranges::count(all, further.get()) == 0) all.push_back(further.get());
    }
  };
  add_those_of(*this);
  for (std::size_t next = 0; next < all.size();) add_those_of(all[next++]->input());
  return all;
}

std::vector<const SourceSet*> Input::protected_files() const {
  std::vector<const SourceSet*> sets{&provenance->opened};
  for (const BaseModel* lender : all_bases()) sets.push_back(&lender->input().provenance->opened);
  return sets;
}

}  // namespace weightmill
