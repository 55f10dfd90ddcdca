#include "input/tensor_set.hpp"

#include <algorithm>

#include "executor/executor.hpp"
#include "input/strided.hpp"
#include "loader/call.hpp"

namespace weightmill {
namespace {

std::string view_place(const Settings& view, const TensorEntry& tensor) {
  return cat("tensor ", quote(tensor.name), ": view ", quote(view.plugin().name));
}

/// The one part of a tensor that exists only as it is read.
wm::Part whole_part(const TensorEntry& tensor, u64 offset) {
  const Type& type = tensor.type;
  const u64 items = wm::item_count(tensor.shape);
  if (type.name == nullptr || type.block_bytes == 0 || type.block_items == 0 ||
      items % type.block_items != 0) {
    fail(WM_FAULT, "the planned type does not fit the tensor");
  }
  return {"data", type, offset, wm::checked_mul(items / type.block_items, type.block_bytes),
          wm::row_bytes(type, tensor.shape)};
}

}  // namespace

class TensorSet::ComputeCall : public PluginCall {
 public:
  ComputeCall(const TensorSet& set, const Node& node, Workspace& workspace)
      : PluginCall(node.view->plugin(), node.view, workspace.coder.scratch(), set.notes_),
        set_(set),
        node_(node),
        workspace_(workspace) {}

  void compute(u64 first_item, Buffer into) {
    const wm_tensor tensor = wm::to_abi(node_.input->shown->view());
    const wm_computing computing{sizeof(wm_computing), &tensor, first_item, wm::to_abi(into), read};
    if (!finish(node_.view->plugin().view->compute(this, &computing))) {
      weightmill::fail(WM_FAULT, "it declined what it had planned");
    }
  }

 private:
  static wm_status read(wm_call* call, u64 part, u64 offset, wm_buffer into) {
    return serve<ComputeCall>(call, [&](ComputeCall& self) {
      self.set_.read(*self.node_.input, part, offset, wm::from_abi(into), self.workspace_);
    });
  }

  const TensorSet& set_;
  const Node& node_;
  Workspace& workspace_;
};

TensorSet::TensorSet(const Input& input, std::vector<Settings> views, Host& host,
                     const std::function<void(const TensorEntry&, const Error&)>& on_refusal)
    : input_(input), views_(std::move(views)), notes_(host.notes) {
  Arena scratch;
  for (const Node* node : name_tensors()) {
    try {
      for (auto view = views_.begin(); node != nullptr && view != views_.end(); ++view) {
        node = at([&] { return view_place(*view, *node->shown); },
                  [&] { return apply(*view, *node, scratch); });
      }
    } catch (const Error& error) {
      if (error.status() != WM_DAMAGED || !on_refusal) throw;
      on_refusal(*std::exchange(node, nullptr)->shown, error);
    }
    if (node == nullptr) continue;
    by_name_.emplace(node->shown->name, model_.size());
    model_.push_back(node);
    entries_.push_back(node->shown);
  }
}

TensorSet::TensorSet(const Input& input, Host& host) : input_(input), notes_(host.notes) {
  for (const TensorEntry* tensor : in_order_of_precedence()) {
    model_.push_back(add_stored(*tensor, tensor->name));
    entries_.push_back(model_.back()->shown);
  }
}

// The order in which files were named, or spread over volumes, must not decide who gets a name.
std::vector<const TensorEntry*> TensorSet::in_order_of_precedence() const {
  const Catalog& catalog = input_.catalog;
  std::multimap<std::pair<std::ptrdiff_t, std::string_view>, u64> files;
  for (u64 file = 0; file < catalog.files.size(); ++file) {
    const std::string& path = catalog.files[file].path;
    files.insert({{std::count(path.begin(), path.end(), '/'), path}, file});
  }
  std::vector<u64> ranks(catalog.files.size());
  for (u64 rank = 0; const auto& file : files) ranks[file.second] = rank++;

  std::vector<const TensorEntry*> tensors;
  for (const TensorEntry& tensor : catalog.tensors) tensors.push_back(&tensor);
  std::ranges::stable_sort(tensors, {}, [&](const TensorEntry* tensor) {
    return std::pair(tensor->set_aside, ranks[tensor->file]);
  });
  return tensors;
}

// A folder often holds the same weights in two formats, and then the second file is passed over.
// Any other tensor whose name is taken gets its file's path in front.
std::vector<const TensorSet::Node*> TensorSet::name_tensors() {
  const Catalog& catalog = input_.catalog;
  std::vector<const Node*> nodes;
  std::unordered_map<std::string_view, const TensorEntry*> taken;
  for (const TensorEntry* tensor : in_order_of_precedence()) {
    if (tensor->set_aside) break;
    std::string name = tensor->name;
    if (const auto clash = taken.find(name); clash != taken.end()) {
      const TensorEntry& first = *clash->second;
      const FileEntry& theirs = catalog.files[first.file];
      const FileEntry& ours = catalog.files[tensor->file];
      const std::string both =
          cat(quote(ours.path), " repeats tensor names of ", quote(theirs.path));
      if (theirs.reader != ours.reader && parent_of(theirs.path) == parent_of(ours.path) &&
          std::ranges::equal(first.shape, tensor->shape) && wm::is(first.type, tensor->type.name)) {
        notes_.add(both + " in another format; those tensors are left out");
        continue;
      }
      notes_.add(cat(both, "; those tensors are named like ", quote(ours.path + ":NAME")));
      name = cat(ours.path, ':', name);
      // Only a file that repeats a name within itself needs the number.
      while (taken.contains(name)) name = cat(name, ':', nodes.size());
    }
    nodes.push_back(add_stored(*tensor, name));
    taken.emplace(nodes.back()->shown->name, tensor);
  }
  return nodes;
}

const TensorSet::Node* TensorSet::add_stored(const TensorEntry& stored, const std::string& name) {
  Node& node = nodes_.emplace_back(Node{&stored, &stored});
  if (name == stored.name && stored.strides.empty()) return &node;
  TensorEntry& shown = changed_.emplace_back(stored);
  shown.name = name;
  if (!stored.strides.empty()) {
    shown.parts = {&changed_parts_.emplace_back(whole_part(shown, stored.parts[0].offset)), 1};
  }
  shown.strides = {};
  node.shown = &shown;
  return &node;
}

const TensorSet::Node* TensorSet::apply(const Settings& view, const Node& node, Arena& scratch) {
  const wm_view& table = *view.plugin().view;
  const wm_tensor tensor = wm::to_abi(node.shown->view());
  wm_view_plan plan{sizeof(wm_view_plan), WM_VIEW_KEEP, wm::kBytes};
  PluginCall call(view.plugin(), &view, scratch, notes_);
  if (!call.finish(table.plan(&call, &tensor, &plan)) || plan.action == WM_VIEW_KEEP) return &node;
  if (plan.action == WM_VIEW_DROP) return nullptr;
  if (plan.action != WM_VIEW_COMPUTE || table.compute == nullptr) {
    fail(WM_FAULT, "it planned what it cannot do");
  }
  TensorEntry& shown = changed_.emplace_back(*node.shown);
  shown.type = plan.type;
  shown.parts = {&changed_parts_.emplace_back(whole_part(shown, 0)), 1};
  shown.label = labels_.insert(upper_case(plan.type.name)).first->c_str();
  return &nodes_.emplace_back(Node{&shown, nullptr, &node, &view});
}

std::optional<u64> TensorSet::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? std::optional(found->second) : std::nullopt;
}

void TensorSet::read(u64 tensor, u64 part, u64 offset, Buffer into, Workspace& workspace) const {
  read(*model_[tensor], part, offset, into, workspace);
}

void TensorSet::read(const Node& node, u64 part, u64 offset, Buffer into,
                     Workspace& workspace) const {
  const std::span<const wm::Part> parts = node.shown->parts;
  if (part >= parts.size() || offset > parts[part].size ||
      into.size() > parts[part].size - offset) {
    fail(WM_FAULT, "a read goes past the end of the tensor ", quote(node.shown->name));
  }
  if (into.empty()) return;
  if (node.stored != nullptr && node.stored->strides.empty()) {
    return input_.read(node.stored->file, parts[part].offset + offset, into, workspace);
  }
  const u64 block = node.shown->type.block_bytes;
  if (offset % block == 0 && into.size() % block == 0) {
    return read_blocks(node, offset / block, into, workspace);
  }
  Arena& arena = workspace.coder.scratch();
  const Arena::Frame frame(arena);
  const Buffer whole = arena.allocate((offset % block + into.size() + block - 1) / block * block);
  read_blocks(node, offset / block, whole, workspace);
  wm::copy(whole.subspan(offset % block, into.size()), into);
}

void TensorSet::read_blocks(const Node& node, u64 first_block, Buffer into,
                            Workspace& workspace) const {
  const Type& type = node.shown->type;
  if (node.view != nullptr) {
    return at(
        [&] { return view_place(*node.view, *node.shown); },
        [&] { ComputeCall(*this, node, workspace).compute(first_block * type.block_items, into); });
  }
  const TensorEntry& stored = *node.stored;
  const auto read_storage = [&](u64 offset, Buffer bytes) {
    input_.read(stored.file, stored.parts[0].offset + offset, bytes, workspace);
  };
  gather({stored.shape, stored.strides, type.block_bytes, read_storage}, first_block, into,
         workspace.coder.scratch());
}

u64 TensorSet::run_length(u64 tensor, u64 part, u64 offset) const {
  const Node& node = *model_[tensor];
  const wm::Part& shown = node.shown->parts[part];
  const bool lies_as_read = node.stored != nullptr && node.stored->strides.empty();
  return std::min(
      shown.size - offset,
      lies_as_read ? input_.run_length(node.stored->file, shown.offset + offset) : kPieceBytes);
}

u64 TensorSet::read_memory() const {
  return input_.read_memory() + (views_.size() + 1) * 2 * kPieceBytes;
}

std::vector<Digest> TensorSet::digests(
    std::span<const u64> tensors, Run& run,
    const std::function<void(u64, const Error&)>& on_damage) const {
  const auto digest_of = [&](u64 tensor, Workspace& workspace) {
    Sha256 sha256;
    Arena& arena = workspace.coder.scratch();
    for (u64 part = 0; part < entries_[tensor]->parts.size(); ++part) {
      for (u64 offset = 0; offset < entries_[tensor]->parts[part].size; run.poll()) {
        const Arena::Frame frame(arena);
        const Buffer piece = arena.allocate(run_length(tensor, part, offset));
        read(tensor, part, offset, piece, workspace);
        sha256.update(piece);
        offset += piece.size();
        run.advance(piece.size());
      }
    }
    return sha256.finish();
  };

  u64 total = 0;
  for (const u64 tensor : tensors) total += entries_[tensor]->size();
  run.begin("hashing", total);
  std::vector<Digest> result(tensors.size());
  for_each_index(run, tensors.size(), read_memory() + input_.largest_run(),
                 [&](u64 index, Workspace& workspace) {
                   try {
                     result[index] = digest_of(tensors[index], workspace);
                   } catch (const Error& error) {
                     if (error.status() != WM_DAMAGED || !on_damage) throw;
                     on_damage(index, error);
                   }
                 });
  return result;
}

}  // namespace weightmill
