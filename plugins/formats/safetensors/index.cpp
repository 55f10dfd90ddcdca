// model.safetensors.index.json, whose weight_map says which shard holds each tensor.
#include <map>
#include <set>
#include <unordered_map>

#include "safetensors.hpp"
#include "support/json/json.hpp"
#include "support/names/names.hpp"

namespace safetensors {
namespace {

/// Calls `visit(tensor, shard)` for each entry of the weight map.
void walk_weight_map(const wm::Source& source,
                     const std::function<void(const std::string&, std::string_view)>& visit) {
  if (source.size() > kMaxHeaderBytes) {
    wm::damaged("the index has ", source.size(), " bytes, past the limit of ", kMaxHeaderBytes);
  }
  bool found = false;
  json::walk(source, {0, source.size()}, "the index", [&](const json::Event& event) {
    if (event.path.empty() || event.path[0] != "weight_map" || event.kind == json::Kind::kEnd) {
      return;
    }
    if (event.path.size() == 1) {
      if (event.kind != json::Kind::kObject) wm::damaged("weight_map is not an object");
      found = true;
    } else if (event.kind != json::Kind::kText || event.text.empty()) {
      wm::damaged("weight_map gives no file name for tensor '", event.path[1], "'");
    } else {
      visit(event.path[1], event.text.substr(event.text.starts_with("./") ? 2 : 0));
    }
  });
  if (!found) wm::damaged("the index has no weight_map");
}

/// Sorted, so that the order of the model's tensors does not follow the order of the index's keys.
std::set<std::string, std::less<>> shard_names(const wm::Source& source) {
  std::set<std::string, std::less<>> shards;
  walk_weight_map(source, [&](const std::string& /*tensor*/, std::string_view shard) {
    if (!shards.contains(shard)) shards.emplace(shard);
  });
  return shards;
}

/// The model that one index defines.
class ShardedModel {
 public:
  ShardedModel(const wm::Source& source, const wm::Linking& linking, Survey& survey)
      : linking_(linking), catalog_(linking.catalog()), survey_(survey) {
    std::map<std::string, std::uint64_t, std::less<>> files;
    for (const std::string& shard : shard_names(source)) {
      const std::uint64_t file = linking.find(shard);
      if (file == WM_FILE_MISSING) wm::damaged("the shard '", shard, "' is missing");
      if (file == WM_FILE_NOT_WANTED) continue;
      files.emplace(shard, file);
      shards_.insert(file);
    }
    walk_weight_map(source, [&](const std::string& tensor, std::string_view shard) {
      if (const auto file = files.find(shard); file != files.end()) homes_[tensor] = {file->second};
    });
  }

  void link() {
    if (shards_.empty()) return;
    survey_.update(catalog_);
    std::vector<std::uint64_t> surplus;
    std::set<std::uint64_t> shared;  // With another index, whose tensors they may hold too.
    for (const std::uint64_t shard : shards_) {
      if (survey_.listings_of(catalog_.file(shard).path) > 1) {
        shared.insert(shard);
        continue;
      }
      for (const std::uint64_t tensor : survey_.tensors_of(shard)) {
        if (!claim(catalog_.tensor(tensor))) surplus.push_back(tensor);
      }
    }
    for (auto& [name, home] : homes_) {
      if (shared.contains(home.file)) home.claimed = survey_.holds(home.file, name, catalog_);
    }
    require_all_claimed();
    for (const std::uint64_t tensor : surplus) linking_.set_aside(tensor);
    set_strays_aside();
  }

 private:
  struct Home {
    std::uint64_t file = 0;
    bool claimed = false;
  };

  /// Whether a tensor of a shard is the model's. Loaders take the unlisted ones too, so only a
  /// second copy of a tensor that is listed elsewhere is not.
  bool claim(const wm::Tensor& tensor) {
    const auto home = homes_.find(std::string(tensor.name));
    if (home == homes_.end()) return true;
    if (home->second.file != tensor.file) return false;
    home->second.claimed = true;
    return true;
  }

  void set_strays_aside() const {
    const std::string_view folder = names::folder(catalog_.file(linking_.file()).path);
    for (const std::uint64_t file : survey_.take_files_in(folder)) {
      const std::string_view path = catalog_.file(file).path;
      if (survey_.listings_of(path) != 0) continue;
      for (const std::uint64_t tensor : survey_.tensors_of(file)) linking_.set_aside(tensor);
      linking_.note(wm::cat("no index lists '", path, "', so its tensors are not the model's"));
    }
  }

  void require_all_claimed() const {
    std::map<std::string_view, std::uint64_t> missing;
    for (const auto& [name, home] : homes_) {
      if (!home.claimed) missing.emplace(name, home.file);
    }
    if (missing.empty()) return;
    const auto& [name, file] = *missing.begin();
    wm::damaged("tensor '", name, "' is missing from the shard '", catalog_.file(file).path, "'",
                missing.size() > 1 ? wm::cat(" (", missing.size(), " are missing in all)") : "");
  }

  const wm::Linking& linking_;
  wm::Catalog catalog_;
  Survey& survey_;
  std::set<std::uint64_t> shards_;
  std::unordered_map<std::string, Home> homes_;
};

bool is_index_of(std::string_view path, std::string_view format) {
  return names::lower(names::base(path)).find(wm::cat('.', format, ".index.")) != std::string::npos;
}

/// A download that leaves out *.bin still takes their index, so only a partial set is damaged.
void check_pytorch_shards(const wm::Source& source, const wm::Linking& linking) {
  std::string missing;
  bool has_any = false;
  for (const std::string& shard : shard_names(source)) {
    const std::uint64_t file = linking.find(shard);
    has_any = has_any || file < WM_FILE_NOT_WANTED;
    if (file == WM_FILE_MISSING && missing.empty()) missing = shard;
  }
  if (missing.empty()) return;
  if (has_any) wm::damaged("the shard '", missing, "' is missing");
  linking.note(wm::cat("none of the shards of '", source.path(), "' is there"));
}

}  // namespace

// A variant's index is named "model.safetensors.index.fp16.json".
unsigned IndexReader::bid(std::string_view path, wm::Bytes /*head*/) {
  const bool is_pytorch = names::base(path).find("pytorch_model") != std::string_view::npos;
  const bool named = is_index_of(path, "safetensors") || (is_pytorch && is_index_of(path, "bin"));
  return named && names::promises(path, ".json") ? 10 : 0;
}

void IndexReader::describe(const wm::Source& source, wm::Description& out) {
  const auto shards = shard_names(source);
  if (!is_index_of(source.path(), "safetensors")) return;
  std::size_t number = 0;
  for (const std::string& shard : shards) {
    out.add(wm::Attribute{.key = wm::cat("shard.", number++), .value = shard});
  }
}

void IndexReader::link(const wm::Source& source, wm::Linking& linking) {
  if (!is_index_of(source.path(), "safetensors")) return check_pytorch_shards(source, linking);
  ShardedModel(source, linking, survey).link();
}

}  // namespace safetensors
