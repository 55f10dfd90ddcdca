#include "model/base_model.hpp"

#include <algorithm>

namespace weightmill {
namespace {

constexpr std::size_t kLongestPrefix = 3;  // "base_model.model.model."

/// The name without its first `count` dotted pieces. A number is a layer, never a prefix.
std::optional<std::string_view> without_prefix(std::string_view name, std::size_t count) {
  for (; count > 0; --count) {
    const std::size_t dot = name.find('.');
    if (dot == std::string_view::npos || name.find_first_not_of("0123456789") == dot) {
      return std::nullopt;
    }
    name.remove_prefix(dot + 1);
  }
  return name;
}

bool can_lend(const TensorEntry& base, const TensorEntry& tensor) {
  return !base.name.empty() && wm::is(base.type, tensor.type.name) &&
         base.parts.size() == tensor.parts.size() && base.shape.size() == tensor.shape.size() &&
         (base.shape.empty() ||
          std::equal(base.shape.begin() + 1, base.shape.end(), tensor.shape.begin() + 1));
}

}  // namespace

BaseModel::BaseModel(Names paths, Input input, Host& host)
    : registry_(host.registry),
      paths_(std::move(paths)),
      input_(std::move(input)),
      tensors_(TensorSet::everything_in(input_, host)),
      nesting_memory_(input_.nesting_memory()) {
  for (const auto& archive : input_.archives) {
    chain_length_ = std::max(chain_length_, archive->chain_length());
  }
  // Many tensors may end alike ("weight"); the first few are as good as any.
  constexpr std::size_t kMostCandidates = 8;
  for (std::size_t dropped = 0; dropped <= kLongestPrefix; ++dropped) {
    for (u64 tensor = 0; tensor < tensors_.size(); ++tensor) {
      const auto ending = without_prefix(tensors_[tensor].name, dropped);
      if (ending && by_ending_[*ending].size() < kMostCandidates)
        by_ending_[*ending].push_back(tensor);
    }
  }
  for (u64 tensor = 0; tensor < tensors_.size(); ++tensor) {
    const TensorEntry& entry = tensors_[tensor];
    by_name_[entry.name].tensors.push_back(tensor);
    by_path_and_name_.try_emplace({input_.catalog.files[entry.file].path, entry.name}, tensor);
  }
}

std::optional<u64> BaseModel::counterpart(const TensorEntry& tensor, std::string_view path) const {
  if (!tensor.strides.empty()) return std::nullopt;
  const auto twin = by_path_and_name_.find({path, tensor.name});
  if (twin != by_path_and_name_.end() && can_lend(tensors_[twin->second], tensor))
    return twin->second;
  for (std::size_t dropped = 0; dropped <= kLongestPrefix; ++dropped) {
    const auto ending = without_prefix(tensor.name, dropped);
    const auto found = ending ? by_ending_.find(*ending) : by_ending_.end();
    if (found == by_ending_.end()) continue;
    for (const u64 candidate : found->second) {
      if (can_lend(tensors_[candidate], tensor)) return candidate;
    }
  }
  return std::nullopt;
}

std::span<const u64> BaseModel::namesakes(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? std::span(found->second.tensors) : std::span<const u64>();
}

u64 BaseModel::depth_of(u64 tensor) const {
  u64 depth = 0;
  for (const wm::Part& part : tensors_[tensor].parts) {
    depth = std::max(depth, input_.depth_of({tensors_[tensor].file, 0, part.offset, part.size}));
  }
  return depth;
}

// The one in a file that the borrower was packed against, and of several the one at its own path.
// Trying a wrong one costs the decoding of all that it refers to.
std::optional<u64> BaseModel::likeliest(const Tensors& namesakes, const Borrower& borrower) const {
  constexpr std::size_t kMostCompared = 4096;
  const bool is_few = namesakes.size() * borrower.base_files.size() <= kMostCompared;
  std::optional<u64> known;
  for (std::size_t i = 0; is_few && i < namesakes.size(); ++i) {
    const FileEntry& file = input_.catalog.files[tensors_[namesakes[i]].file];
    if (std::ranges::count(borrower.base_files, file.sha256, &FileEntry::sha256) == 0) continue;
    if (!known || file.path == borrower.path) known = namesakes[i];
  }
  const auto twin = by_path_and_name_.find({borrower.path, tensors_[namesakes.front()].name});
  return known || twin == by_path_and_name_.end() ? known : twin->second;
}

void BaseModel::lend(const LentRange& range, const Borrower& borrower, Buffer into,
                     Workspace& workspace) const {
  const char* fault = " is missing";
  std::string damage;  // In one copy of a tensor, which must not keep a sound copy from lending.
  const auto read_checksum = [&](u64 tensor) -> std::optional<u64> {
    const std::span<const wm::Part> parts = tensors_[tensor].parts;
    fault = " has another size or other values";
    if (range.part >= parts.size() || range.offset + range.size > parts[range.part].size)
      return std::nullopt;
    try {
      tensors_.read(tensor, range.part, range.offset, into, workspace);
    } catch (const Error& error) {
      if (error.status() != WM_DAMAGED) throw;
      damage = error.what();
      return std::nullopt;
    }
    return xxh3(into);
  };
  if (const auto found = by_name_.find(range.tensor); found != by_name_.end()) {
    const auto& [namesakes, last_lender] = found->second;
    const std::optional<u64> likely = likeliest(namesakes, borrower);
    if (likely && read_checksum(*likely) == range.checksum) return;
    // What a search passes over is remembered, so that files in any order are not searched anew
    // for each range.
    const auto hint = workspace.lender_hints.find(range.checksum);
    const u64 start = hint != workspace.lender_hints.end() ? hint->second : last_lender.load();
    for (u64 step = 0; step < namesakes.size(); ++step) {
      const u64 place = (start + step) % namesakes.size();
      if (namesakes[place] == likely) continue;
      const std::optional<u64> checksum = read_checksum(namesakes[place]);
      if (checksum == range.checksum) {
        last_lender = place;
        return;
      }
      if (checksum) workspace.lender_hints[*checksum] = place;
    }
  }
  if (!damage.empty()) damaged(damage);
  for (const std::string& reader : borrower.readers) {
    if (registry_.find(reader, Role::kReader) != nullptr) continue;
    fail(WM_ENVIRONMENT, "the base's tensor ", quote(range.tensor), " was named by the plugin ",
         quote(reader), ", which is not installed");
  }
  damaged(quote_all(paths_), " is the wrong base: its tensor ", quote(range.tensor), fault);
}

std::vector<bool> BaseModel::files_with_tensors() const {
  std::vector<bool> files(input_.origins.size());
  for (const TensorEntry* tensor : tensors_.entries()) files[tensor->file] = true;
  return files;
}

Names BaseModel::files_among(const Input& sources, const std::vector<bool>& files) const {
  std::set<std::string> locations;
  for (const SharedSource& source : sources.provenance->opened.all())
    locations.insert(source->location());
  locations.erase("");
  std::set<std::string> shared;
  for (const SharedSource& source : input_.provenance->opened.all()) {
    if (locations.contains(source->location())) shared.insert(source->name());
  }
  Names found;
  for (u64 file = 0; file < files.size(); ++file) {
    if (files[file] && shared.erase(input_.origins[file].name()) != 0)
      found.push_back(input_.origins[file].name());
  }
  return found;
}

std::string base_among_sources(const std::string& name) {
  return cat(quote(name),
             " is both a source and in the base; keep it, since the archive cannot be ",
             "restored without it");
}

void attach_base(Input& input, const std::shared_ptr<const BaseModel>& base) {
  if (!base) return;
  input.base = base;
  for (const auto& archive : input.archives) archive->set_base(base);
}

void require_decodable(const Input& input, BaseCheck check, Run& run) {
  for (const auto& archive : input.archives) archive->require_decodable(check, run);
}

}  // namespace weightmill
