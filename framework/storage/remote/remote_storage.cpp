#include "storage/remote/remote_storage.hpp"

#include <algorithm>
#include <set>

#include "base/paths.hpp"
#include "storage/remote/remote_output.hpp"

namespace weightmill {
namespace {

/// Asks `skip` of each folder once, as a walk would.
class PathSieve {
 public:
  explicit PathSieve(const Skip& skip) : skip_(skip) {}

  bool skips(const std::string& path) {
    for (std::size_t end = 0; (end = path.find('/', end)) != std::string::npos; ++end) {
      const auto [folder, is_new] = folders_.try_emplace(path.substr(0, end));
      if (is_new) folder->second = skip_(folder->first);
      if (folder->second) return true;
    }
    return skip_(path);
  }

 private:
  const Skip& skip_;
  std::map<std::string, bool> folders_;
};

/// Refuses by name, so that an output that may replace needs no right to read.
void refuse_inputs(const std::string& name, const std::set<std::string>& inputs) {
  if (inputs.contains(name)) fail_is_input(name);
}

std::set<std::string> remote_inputs(const OutputRules& rules) {
  std::set<std::string> names;
  for (const SourceSet* set : rules.inputs) {
    for (const SharedSource& source : set->all()) {
      if (source->is_remote()) names.insert(source->name());
    }
  }
  return names;
}

}  // namespace

RemoteStorage::RemoteStorage(const Plugin& plugin, Resources& resources)
    : plugin_(plugin),
      resources_(resources),
      names_((plugin.storage->flags & WM_STORAGE_ENCODED) != 0) {}

SharedSession RemoteStorage::session(const std::string& name) const {
  State& state = state_.get();
  const std::scoped_lock lock(state.mutex);
  if (!state.session) {
    at([&] { return "cannot reach " + quote(name); },
       [&] { state.session = std::make_shared<Session>(plugin_, resources_); });
  }
  return state.session;
}

RemoteStorage::Known RemoteStorage::remember(const std::string& name, Known known) const {
  State& state = state_.get();
  const std::scoped_lock lock(state.mutex);
  return state.known.emplace(name, std::move(known)).first->second;
}

RemoteStorage::Known RemoteStorage::find(const std::string& name) const {
  {
    State& state = state_.get();
    const std::scoped_lock lock(state.mutex);
    if (const auto known = state.known.find(name); known != state.known.end()) return known->second;
  }
  const Address address = address_of(name);
  Finding finding = look_up(session(name), address);
  Known known{finding.entry, finding.why_absent};
  if (known.entry && known.entry->flags != WM_FILE_FOLDER) {
    known.file = std::make_shared<RemoteFile>(session(name), address, std::move(finding));
  }
  return remember(name, std::move(known));
}

Presence RemoteStorage::presence(const std::string& name) const {
  const Known known = find(name);
  if (!known.entry) return Presence::kAbsent;
  return known.file ? Presence::kFile : Presence::kFolder;
}

bool RemoteStorage::may_hold(Presence kind) const {
  return kind == Presence::kFolder ? plugin_.storage->list != nullptr : kind != Presence::kStream;
}

Opened RemoteStorage::open(const std::string& name, const Poll& /*poll*/) const {
  const Known known = find(name);
  if (!known.file) {
    fail(WM_ENVIRONMENT, "cannot open ", quote(name), ": ",
         known.entry ? "it is a folder" : known.why_absent);
  }
  return {name, known.entry->flags, known.file};
}

std::vector<wm::Entry> RemoteStorage::entries_under(const std::string& name) const {
  const auto by_path = list_under(*session(name), address_of(name));
  std::vector<wm::Entry> entries;
  for (const auto& [path, entry] : by_path) {
    const auto inner = by_path.lower_bound(path + '/');
    const bool holds_any = inner != by_path.end() && inner->first.starts_with(path + '/');
    if (entry.flags != WM_FILE_FOLDER || !holds_any) entries.push_back(entry);
  }
  return entries;
}

std::vector<Listed> RemoteStorage::list(const std::string& name, const Skip& skip) const {
  std::vector<wm::Entry> entries = entries_under(name);
  if (entries.empty()) entries.push_back({.flags = WM_FILE_FOLDER});
  PathSieve sieve(skip);
  const auto siblings = std::make_shared<Siblings>();
  std::vector<std::tuple<std::string, wm::Entry, std::shared_ptr<RemoteFile>>> made;
  for (wm::Entry& entry : entries) {
    const std::string path = std::exchange(entry.path, "");
    if (!path.empty() && sieve.skips(path)) continue;
    const std::string inner = under(name, path);
    auto file = std::make_shared<RemoteFile>(session(name), address_of(inner), entry, siblings);
    siblings->files.push_back(file);
    made.push_back({path, std::move(entry), std::move(file)});
  }
  // Only now may other threads learn of them, since they read the list of siblings.
  std::vector<Listed> listed;
  for (auto& [path, entry, file] : made) {
    if (entry.flags != WM_FILE_FOLDER) {
      const Known known = remember(file->name(), {entry, "", file});
      if (known.file && known.file->version() == file->version()) file = known.file;
    }
    listed.push_back({path, entry.flags, file->version(), [file = file] {
                        file->mark_wanted();
                        return file;
                      }});
  }
  return listed;
}

Names RemoteStorage::contents(const std::string& name) const {
  Names names;
  try {
    if (presence(name) == Presence::kFile) return {name};
    if (presence(name) == Presence::kAbsent) return {};
    for (const wm::Entry& entry : entries_under(name)) {
      if (entry.flags != WM_FILE_FOLDER) names.push_back(under(name, entry.path));
    }
  } catch (const Error& error) {
    if (error.status() == WM_CANCELLED) throw;
  }
  return names;
}

void RemoteStorage::require_writable(const std::string& name) const {
  if (plugin_.storage->create != nullptr) return;
  fail(WM_USAGE, "cannot write ", quote(name), ": its storage is only read from");
}

void RemoteStorage::check_replaceable(const std::string& name, const OutputRules& rules) const {
  require_writable(name);
  refuse_inputs(name, remote_inputs(rules));
  if (name.ends_with('/')) fail(WM_USAGE, "the output ", quote(name), " names a folder");
  if (!rules.force && presence(name) == Presence::kFile) fail_exists(name);
}

std::unique_ptr<Output> RemoteStorage::create(const std::string& name, Shape shape,
                                              const OutputRules& rules) const {
  require_writable(name);
  std::set<std::string> taken;
  if (shape == Shape::kFile) {
    check_replaceable(name, rules);
  } else if (!rules.force) {
    if (presence(name) == Presence::kFile) {
      fail(WM_USAGE, "the output ", quote(name), " exists and is not a folder");
    }
    for (std::string& file : contents(name)) taken.insert(std::move(file));
  }
  UploadPlace place{
      .address = [this, name](std::string_view path) { return address_of(under(name, path)); },
      .check =
          [taken = std::move(taken), inputs = remote_inputs(rules)](const std::string& file) {
            refuse_inputs(file, inputs);
            if (taken.contains(file)) fail_exists(file);
          },
      .will_change =
          [this] {
            State& state = state_.get();
            const std::scoped_lock lock(state.mutex);
            state.known.clear();
          }};
  return remote_output(session(name), std::move(place), shape, rules);
}

std::string RemoteStorage::own_name(const std::string& name) const {
  const Known known = find(name);
  std::string own =
      known.entry && !known.entry->path.empty() ? known.entry->path : names_.last_name(name);
  at([&] { return quote(name); }, [&] { check_relative_path(own); });
  return own;
}

}  // namespace weightmill
