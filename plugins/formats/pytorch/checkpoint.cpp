#include "checkpoint.hpp"

#include <set>

#include "support/names/names.hpp"
#include "values.hpp"
#include "zip.hpp"

namespace pytorch {
namespace {

constexpr std::string_view kPickleName = "data.pkl";
constexpr std::size_t kMaxDepth = 64;
/// The scalars of a longer list are data, such as a loss curve, and not attributes.
constexpr std::size_t kMaxAttributeList = 64;
/// A pickle can mention an object many times, so the walk is paid for by the pickle's size. An
/// object costs kObjectCost and the bytes of its name, value, shape and strides.
constexpr std::uint64_t kBudgetPerByte = 16;
constexpr std::uint64_t kLeastBudget = std::uint64_t{4} << 20;
constexpr std::uint64_t kObjectCost = 16;

bool is_pickle(std::string_view member) {
  return member.find('/') != std::string_view::npos &&
         member.substr(member.find('/') + 1) == kPickleName;
}

bool is_row_major(const StorageView& view) {
  std::uint64_t stride = 1;
  for (std::size_t axis = view.shape.size(); axis-- > 0; stride *= view.shape[axis]) {
    if (view.shape[axis] != 1 && view.strides[axis] != stride) return false;
  }
  return true;
}

/// The items from the first of a view that is not empty to its last.
std::uint64_t reach(const StorageView& view) {
  std::uint64_t items = 1;
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    items = wm::checked_add(items, wm::checked_mul(view.shape[axis] - 1, view.strides[axis]));
  }
  return items;
}

/// Walks dicts and lists, and names what they hold by the keys that lead there, joined with ".".
class Flattener {
 public:
  Flattener(const wm::Source& source, const zip::Directory& members, std::string storage_prefix,
            const wm::Description& out)
      : source_(source), members_(members), storage_prefix_(std::move(storage_prefix)), out_(out) {}

  void run(wm_extent range) {
    const pickle::Graph graph = pickle::load(source_, range);
    budget_ = kLeastBudget + kBudgetPerByte * range.size;
    const bool has_keys = graph.root->kind == Kind::kDict || graph.root->kind == Kind::kList;
    visit(*graph.root, std::string(has_keys ? "" : names::stem(source_.path())), true);

    const auto unused = std::ranges::count_if(members_, [&](const auto& member) {
      return member.first.starts_with(storage_prefix_) && member.second.size != 0 &&
             !used_.contains(&member.second);
    });
    if (unused != 0) {
      out_.note(
          wm::cat("'", source_.path(), "' has ", unused,
                  " storages that only opaque objects use: they are plain bytes, not tensors"));
    }
  }

 private:
  using Kind = pickle::Kind;

  void spend(std::uint64_t cost) {
    if (cost > budget_) {
      wm::damaged("the pickle repeats its objects past the limit of ", kBudgetPerByte,
                  " times its size");
    }
    budget_ -= cost;
  }

  void visit(const pickle::Object& object, const std::string& name, bool wants_attributes) {
    spend(kObjectCost + name.size());
    if (object.kind == Kind::kDict || object.kind == Kind::kList) {
      visit_items(object, name);
    } else if (const auto view = as_tensor(object, name)) {
      add_tensor(*view, name);
    } else if (wants_attributes) {
      const std::string text = as_scalar(object).value_or(mention(object));
      spend(text.size());
      out_.add(wm::Attribute{name, text});
    }
  }

  void visit_items(const pickle::Object& container, const std::string& name) {
    if (std::ranges::find(path_, &container) != path_.end()) return;
    if (path_.size() == kMaxDepth)
      wm::damaged("the pickle nests deeper than ", kMaxDepth, " levels");
    const std::string prefix = path_.empty() ? "" : name + ".";
    const auto& items = container.items;
    path_.push_back(&container);
    if (container.kind == Kind::kList) {
      const bool wants_attributes = items.size() <= kMaxAttributeList;
      for (std::size_t i = 0; i < items.size(); ++i) {
        if (wants_attributes || may_hold_tensors(*items[i])) {
          visit(*items[i], wm::cat(prefix, i), wants_attributes);
        } else {
          spend(1);  // It needs no name, and may have taken one byte of the pickle.
        }
      }
    } else {
      for (std::size_t i = 0; i < items.size(); i += 2) {
        const auto key = as_scalar(*items[i]);
        visit(*items[i + 1], prefix + (key ? *key : wm::cat("#", i / 2)), true);
      }
    }
    path_.pop_back();
  }

  static bool may_hold_tensors(const pickle::Object& object) {
    return object.kind == Kind::kDict || object.kind == Kind::kList || object.kind == Kind::kCall;
  }

  /// What stands for an object that is neither tensor nor scalar.
  static std::string mention(const pickle::Object& object) {
    if (object.kind == Kind::kNone) return "None";
    const bool says_what = object.kind == Kind::kGlobal || object.kind == Kind::kOpaque;
    const std::string_view what = says_what ? object.text : maker(object);
    return wm::cat("<", what.empty() ? "object" : what, ">");
  }

  void add_tensor(const StorageView& view, const std::string& name) {
    spend(view.storage_key.size() + 2 * sizeof(std::uint64_t) * view.shape.size());
    const auto member = members_.find(wm::cat(storage_prefix_, view.storage_key));
    if (member == members_.end()) {
      wm::damaged("tensor '", name, "': its storage '", storage_prefix_, view.storage_key,
                  "' is missing");
    }
    used_.insert(&member->second);
    const wm_extent storage = zip::locate(source_, *member);
    wm::Tensor tensor{.name = name, .type = view.type, .shape = view.shape};
    if (wm::item_count(view.shape) == 0) return out_.add(tensor, storage.offset, 0);

    const std::uint64_t width = view.type.block_bytes;
    const std::uint64_t end = wm::checked_mul(wm::checked_add(view.offset, reach(view)), width);
    if (end > storage.size) {
      wm::damaged("tensor '", name, "' of shape ", names::shape_text(view.shape), " needs ", end,
                  " bytes of its storage, which has ", storage.size);
    }
    const std::uint64_t start = view.offset * width;
    if (is_row_major(view)) return out_.add(tensor, storage.offset + start, end - start);

    const wm::Part part{"data", view.type, storage.offset + start, end - start, 0};
    tensor.parts = {&part, 1};
    tensor.strides = view.strides;
    out_.add(tensor);
  }

  const wm::Source& source_;
  const zip::Directory& members_;
  std::string storage_prefix_;
  const wm::Description& out_;
  std::uint64_t budget_ = 0;
  std::vector<const pickle::Object*> path_;
  std::set<const zip::Member*> used_;
};

bool is_big_endian(const wm::Source& source, const zip::Directory& members, std::string_view root) {
  constexpr std::string_view kBig = "big";
  const auto order = members.find(wm::cat(root, "byteorder"));
  return order != members.end() && order->second.stored && order->second.size == kBig.size() &&
         wm::as_text(source.read(zip::locate(source, *order).offset, kBig.size())) == kBig;
}

}  // namespace

unsigned Reader::bid(std::string_view path, wm::Bytes head) {
  // A file that is cut inside the magic counts too.
  const std::string_view start = wm::as_text(head).substr(0, zip::kMagic.size());
  if (!zip::kMagic.starts_with(start)) return 0;
  if (is_pickle(zip::first_name(head))) return 90;
  const bool is_weights =
      names::promises(path, ".bin") && names::base(path).starts_with("pytorch_model");
  if (is_weights || names::promises(path, ".pt")) return 1;
  // Python's path files and TensorFlow's markers have these suffixes too, and may be empty.
  return !head.empty() && (names::promises(path, ".pth") || names::promises(path, ".ckpt")) ? 1 : 0;
}

bool Reader::describe(const wm::Source& source, wm::Description& out) {
  const zip::Directory members = zip::read_directory(source);
  const auto pickle =
      std::ranges::find_if(members, [](const auto& member) { return is_pickle(member.first); });
  if (pickle == members.end()) return false;

  const std::string_view root = names::folder(pickle->first);
  const std::string storage_prefix = wm::cat(root, "data/");
  const bool all_stored = pickle->second.stored && std::ranges::all_of(members, [&](const auto& m) {
                            return m.second.stored || !m.first.starts_with(storage_prefix);
                          });
  if (!all_stored || is_big_endian(source, members, root)) {
    out.note(wm::cat("'", source.path(), "' is a ", all_stored ? "big-endian" : "compressed",
                     " checkpoint: it is plain bytes, not tensors"));
    return false;
  }
  Flattener(source, members, storage_prefix, out).run(zip::locate(source, *pickle));
  return true;
}

}  // namespace pytorch
