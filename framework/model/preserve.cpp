#include "model/preserve.hpp"

#include <algorithm>

namespace weightmill {
namespace {

std::string parent_within(std::string_view path) {
  return std::string(path.substr(0, std::max<std::size_t>(folder_of(path).size(), 1) - 1));
}

using Entries = std::map<std::string, Entry>;

/// Of a file that lies under `top`, and of each folder from there down.
void add_entries(std::string path, const Provenance::Folder& top, Entries& entries) {
  for (; !entries.contains(path); path = parent_within(path)) {
    const std::size_t skipped = std::min(path.size(), join_path(top.prefix, "").size());
    std::optional<Entry> entry = top.place.under(path.substr(skipped)).entry();
    if (!entry) return;
    // The way by which the user named a folder is no part of it.
    if (path == top.prefix && !entry->traits.link.empty()) entry = top.place.under(".").entry();
    entries.emplace(path, std::move(entry).value());
    if (path == top.prefix) return;
  }
}

Entries entries_of(const Input& input) {
  Entries entries;
  for (u64 file = 0; file < input.origins.size(); ++file) {
    if (input.origins[file].is_archive()) continue;
    const std::string& path = input.catalog.files[file].path;
    const std::string& name = input.origins[file].name();
    for (const Provenance::Folder& top : input.provenance->folders) {
      const std::string start = join_path(top.prefix, "");
      if (!join_path(path, "").starts_with(start)) continue;
      if (top.place.under(path.substr(std::min(path.size(), start.size()))).name() == name) {
        add_entries(path, top, entries);
      }
    }
    const auto named = input.provenance->named.find(name);
    if (named == input.provenance->named.end()) continue;
    if (std::optional<Entry> entry = named->second.entry())
      entries.emplace(path, std::move(*entry));
  }
  return entries;
}

}  // namespace

void take_traits(Input& input, Notes& notes) {
  const Entries entries = entries_of(input);
  TraitsByPath as_found;
  for (const auto& [path, entry] : entries) as_found.emplace(path, entry.traits);
  std::map<std::string_view, std::string_view> true_paths;  // By location.
  for (const auto& [path, entry] : entries) {
    if (first_link_on(path, as_found) == nullptr) true_paths.emplace(entry.location, path);
  }

  Names followed;
  for (auto [path, traits] : as_found) {
    const auto target = true_paths.find(entries.at(path).location);
    if (!traits.link.empty() && target == true_paths.end()) {
      traits.link.clear();
      followed.push_back(path);
    } else if (!traits.link.empty() && follow_links(path, as_found) != target->second) {
      traits.link = relative_link(path, target->second);
    }
    input.catalog.traits.emplace(path, std::move(traits));
  }
  if (followed.empty()) return;
  notes.add(cat("warning: ", counted(followed.size(), "link"), ", such as ",
                quote(followed.front()),
                ", will be restored as files, since the targets are not in the input"));
}

void drop_links_to_folders(Catalog& catalog) {
  for (const FileEntry& file : catalog.files) {
    for (std::string path = parent_within(file.path); !path.empty(); path = parent_within(path)) {
      const auto found = catalog.traits.find(path);
      if (found != catalog.traits.end()) found->second.link.clear();
    }
  }
}

TraitsByPath restorable_traits(const Catalog& catalog) {
  if (catalog.traits.empty()) return {};
  // A trait of anything that is not restored could lead a link through a folder that is not ours.
  TraitsByPath traits;
  std::map<std::string_view, const FileEntry*> files;
  for (const FileEntry& file : catalog.files) {
    files.emplace(file.path, &file);
    for (std::string path = file.path; !traits.contains(path); path = parent_within(path)) {
      if (const auto found = catalog.traits.find(path); found != catalog.traits.end()) {
        traits.insert(*found);
      }
      if (path.empty()) break;
    }
  }
  const auto leads_to_its_twin = [&](const FileEntry& file) {
    const std::optional<std::string> target = follow_links(file.path, traits);
    const auto twin = target ? files.find(*target) : files.end();
    return twin != files.end() && twin->second->size == file.size &&
           twin->second->flags == file.flags && twin->second->sha256 == file.sha256;
  };
  // A link that is dropped changes where others lead.
  for (bool has_dropped = true; std::exchange(has_dropped, false);) {
    for (const FileEntry& file : catalog.files) {
      const auto* link = first_link_on(file.path, traits);
      if (link == nullptr || leads_to_its_twin(file)) continue;
      traits.at(link->first).link.clear();
      has_dropped = true;
    }
  }
  return traits;
}

}  // namespace weightmill
