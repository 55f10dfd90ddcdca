#include "api/dependants.hpp"

#include <algorithm>

#include "model/open/open.hpp"

namespace weightmill {
namespace {

struct Doomed {
  Family family;
  Names names = {};
  std::vector<const Member*> members = {};
};

/// By folder, and only where one is a member.
std::map<std::string, Doomed> by_family(const std::vector<Place>& places, Run& run) {
  std::map<std::string, Doomed> all;
  std::map<std::string, Doomed*> by_folder;
  for (const Place& place : places) {
    const Place folder = place.folder();
    run.poll();
    if (by_folder.contains(folder.name()) || !Family(folder, run).member_named(place.own_name())) {
      continue;
    }
    const std::string location = folder.entry().value_or(Entry{{}, folder.name()}).location;
    by_folder[folder.name()] = &all.try_emplace(location, Doomed{{folder, run}}).first->second;
  }
  for (const Place& place : places) {
    const auto found = by_folder.find(place.folder().name());
    if (found == by_folder.end()) continue;
    auto& [family, names, members] = *found->second;
    const Member* member = family.member_named(names.emplace_back(place.own_name()));
    if (member != nullptr && member->name() == names.back()) members.push_back(member);
  }
  std::erase_if(all, [](const auto& entry) { return entry.second.members.empty(); });
  return all;
}

std::vector<FileEntry> base_files_of(const Place& place, Run& run) {
  const Input input = open_input({.paths = {place.name()}, .purpose = Purpose::kList}, run);
  return input.archives.empty() ? std::vector<FileEntry>() : input.archives[0]->needs().base_files;
}

}  // namespace

std::vector<Loss> losses_outside(Family& family, const std::vector<const Member*>& doomed,
                                 const Names& doomed_names, Run& run) {
  static_cast<void>(family.members());
  std::vector<Failure> unknown = family.unreadable();
  std::vector<Loss> losses;
  const std::set<std::string_view> going(doomed_names.begin(), doomed_names.end());
  for (const std::string& name : family.others()) {
    if (going.contains(name)) continue;
    try {
      const Place place = family.folder().under(name);
      const Member wrapped{place, {}, 0, 0, 0, {}, base_files_of(place, run)};
      for (const Member* member : doomed) {
        if (!member->may_lend_to(wrapped)) continue;
        losses.push_back({cat(quote(member->place.name()), " is the base of ", quote(name),
                              ", which is wrapped; convert that to a bare archive first"),
                          false});
      }
    } catch (const Error& error) {
      if (error.status() == WM_CANCELLED) throw;
      unknown.push_back({name, error.what()});
    }
  }
  for (const auto& [name, cause] : unknown) {
    if (going.contains(name)) continue;
    losses.push_back({cat(quote(name), " might need ", quote(doomed.front()->place.name()),
                          ", and cannot be read; mend it or move it away: ", cause),
                      false});
  }
  return losses;
}

std::vector<Loss> losses_of(const std::vector<Place>& doomed, Search search, Run& run) {
  std::vector<Loss> losses;
  for (auto& entry : by_family(doomed, run)) {
    auto& [family, names, members] = entry.second;
    const std::set<const Member*> going(members.begin(), members.end());
    for (const Member* other : family.members()) {
      for (const Member* member : members) {
        if (going.contains(other) || !member->may_lend_to(*other)) continue;
        losses.push_back({cat(quote(member->place.name()), " is the base of ", quote(other->name()),
                              "; weightmill remove takes it out of its family safely"),
                          !other->bases.empty()});
      }
    }
    if (search == Search::kQuick) continue;
    for (Loss& loss : losses_outside(family, members, names, run))
      losses.push_back(std::move(loss));
  }
  return losses;
}

// In the order of their locations, so that two runs never wait for each other.
std::vector<HeldLock> lock_families_of(const std::vector<Place>& doomed, Run& run) {
  std::vector<HeldLock> locks;
  for (const auto& entry : by_family(doomed, run)) {
    locks.push_back(entry.second.family.folder().lock(true, [&] { run.report(); }));
  }
  return locks;
}

std::optional<std::string> doubt_of_mounts(const Input& input) {
  const std::vector<SharedSource> files = input.provenance->opened.all();
  const auto mounted = std::ranges::find_if(files, &Source::is_mounted);
  if (mounted == files.end()) return std::nullopt;
  return cat(quote((*mounted)->name()),
             " lies in a mount, which may show the very file that would go; give its archive");
}

std::vector<Place> places_of(const Input& input, const Host& host) {
  std::vector<Place> places;
  for (const SharedSource& source : input.provenance->opened.all()) {
    const Place place = host.storages[source->name()];
    if (place.is(Presence::kFile)) places.push_back(place);
  }
  return places;
}

}  // namespace weightmill
