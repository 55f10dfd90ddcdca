#include "input/base_model.hpp"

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
  return wm::is(base.type, tensor.type.name) && base.parts.size() == tensor.parts.size() &&
         base.shape.size() == tensor.shape.size() &&
         (base.shape.empty() ||
          std::equal(base.shape.begin() + 1, base.shape.end(), tensor.shape.begin() + 1));
}

std::string show(const Names& paths) { return quote(join(paths, " ")); }

}  // namespace

std::shared_ptr<const BaseModel> BaseModel::open(const Names& paths, Run& run) {
  if (paths.empty()) return nullptr;
  Input input = open_input({.paths = paths, .whole_model = true, .finds_volumes = true}, run);
  for (const auto& archive : input.archives) {
    if (!archive->needs().base_files.empty()) {
      fail(WM_USAGE, "the base ", quote(archive->name()),
           " needs a base of its own; unpack it first");
    }
    archive->require_decodable(run);
  }
  return std::make_shared<BaseModel>(paths, std::move(input), run.host);
}

BaseModel::BaseModel(Names paths, Input input, Host& host)
    : paths_(std::move(paths)), input_(std::move(input)), tensors_(input_, {}, host) {
  // Many tensors may end alike ("weight"); the first few are as good as any.
  constexpr std::size_t kMostCandidates = 8;
  for (std::size_t dropped = 0; dropped <= kLongestPrefix; ++dropped) {
    for (const TensorEntry* tensor : tensors_.entries()) {
      const auto ending = without_prefix(tensor->name, dropped);
      if (ending && by_ending_[*ending].size() < kMostCandidates)
        by_ending_[*ending].push_back(tensor);
    }
  }
}

const TensorEntry* BaseModel::counterpart(const TensorEntry& tensor, std::string_view path) const {
  if (!tensor.strides.empty()) return nullptr;
  if (const std::optional<u64> twin = tensors_.find(name_in_file(path, tensor.name))) {
    if (can_lend(tensors_[*twin], tensor)) return &tensors_[*twin];
  }
  for (std::size_t dropped = 0; dropped <= kLongestPrefix; ++dropped) {
    const auto ending = without_prefix(tensor.name, dropped);
    const auto found = ending ? by_ending_.find(*ending) : by_ending_.end();
    if (found == by_ending_.end()) continue;
    for (const TensorEntry* candidate : found->second) {
      if (!candidate->name.empty() && can_lend(*candidate, tensor)) return candidate;
    }
  }
  return nullptr;
}

void BaseModel::read(std::span<const LentRange> ranges, Buffer into, Workspace& workspace) const {
  for (const LentRange& range : ranges) {
    const Buffer bytes = into.first(range.size);
    into = into.subspan(range.size);
    if (range.tensor.empty()) {
      std::fill(bytes.begin(), bytes.end(), 0);
      continue;
    }
    const std::optional<u64> tensor = tensors_.find(range.tensor);
    if (!tensor || range.part >= tensors_[*tensor].parts.size() ||
        range.offset + range.size > tensors_[*tensor].parts[range.part].size) {
      damaged(show(paths_), " is the wrong base: its tensor ", quote(range.tensor),
              tensor ? " is too small" : " is missing");
    }
    tensors_.read(*tensor, range.part, range.offset, bytes, workspace);
  }
}

void BaseModel::lend(const Loan& loan, Buffer into, Workspace& workspace) const {
  read(loan.ranges, into, workspace);
  if (xxh3(into) == loan.checksum) return;
  Names names;
  for (const LentRange& range : loan.ranges) {
    if (!range.tensor.empty() && names.size() < 3) names.push_back(quote(range.tensor));
  }
  damaged(show(paths_), " is the wrong base: the values differ in ", join(names, " or "));
}

void attach_base(Input& input, const std::shared_ptr<const BaseModel>& base) {
  if (!base) return;
  for (const auto& archive : input.archives) archive->set_base(base);
  input.identities.insert(base->input().identities.begin(), base->input().identities.end());
}

std::shared_ptr<const BaseModel> ready_to_decode(Input& input, const Names& base_paths, Run& run) {
  auto base = BaseModel::open(base_paths, run);
  attach_base(input, base);
  for (const auto& archive : input.archives) archive->require_decodable(run);
  return base;
}

}  // namespace weightmill
