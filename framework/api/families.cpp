#include "api/families.hpp"

#include <algorithm>

#include "api/dependants.hpp"
#include "archive/volumes.hpp"

namespace weightmill {
namespace {

bool lies_in(const Place& file, const Place& folder) {
  const Place holder = file.folder();
  if (folder.is(Presence::kAbsent)) {
    return holder.is(Presence::kAbsent) && holder.own_name() == folder.own_name();
  }
  return holder.is_within(folder) && folder.is_within(holder);
}

/// The members that an output would replace: itself, or its volumes.
Names replaced_by(const Place& output, const ConvertRequest& request, Family& family) {
  const std::string name = output.own_name();
  Names names;
  for (const Member* member : family.members()) {
    const bool is_its_volume = request.volume_size != 0 && member->volume &&
                               member->name() == volume_path(name, *member->volume, false);
    if (member->name() == name || is_its_volume) names.push_back(member->name());
  }
  return names;
}

}  // namespace

bool joins_family(const Conversion& conversion, const ConvertRequest& request, Run& run) {
  const Host& host = run.host;
  if (host.family.empty()) return false;
  const auto has_bases = [](const auto& archive) { return !archive->layout().bases.empty(); };
  return std::ranges::none_of(conversion.input.archives, has_bases) ||
         (!request.output.empty() &&
          lies_in(host.storages[request.output], host.storages[host.family]));
}

void join_family(Conversion& conversion, const ConvertRequest& request, bool has_named_base,
                 Run& run) {
  Host& host = run.host;
  const Place folder = host.storages[host.family];
  const Place output = request.output.empty() ? folder.under("-") : host.storages[request.output];
  const bool is_inside = lies_in(output, folder);
  if (has_named_base && !conversion.input.needs_base()) {
    fail(WM_USAGE, "--family chooses the bases itself; give it or --base, not both");
  }
  if (conversion.recipe.wrap) fail(WM_USAGE, "an archive in a family cannot be wrapped");
  if (!folder.is(Presence::kFolder) && !(is_inside && folder.is(Presence::kAbsent))) {
    fail(WM_USAGE, "--family: ", quote(folder.name()), " is not a folder");
  }
  // Nobody may choose as a base an archive that is being replaced.
  conversion.family_lock = folder.lock(is_inside && request.force, [&] { run.report(); });
  if (conversion.recipe.depth == 0) conversion.recipe.depth = kUsualDepth;
  Family family(folder, run);
  const FamilyRequest wishes{is_inside ? replaced_by(output, request, family) : Names()};
  // Under a name that others look for, it might take the place of their base and deepen them all.
  const auto looks_for_it = [&](const Member* member) {
    return is_inside &&
           std::ranges::count(member->bases, output.own_name(), &FamilyBase::name) != 0;
  };
  if (std::ranges::any_of(family.members(), looks_for_it)) return;
  conversion.bases = choose_bases(conversion.recipe, conversion.input, family, wishes, run);
  for (const auto& [name, cause] : family.unreadable()) {
    host.notes.add(cat("warning: ", quote(name), " cannot be a base: ", cause));
  }
  Names names;
  for (const FamilyBase& base : conversion.bases.members) names.push_back(base.name);
  if (names.empty()) return;
  host.notes.add(cat("packing against ", quote_all(names), " of the family"));
  for (const std::string& name : names) {
    const std::optional<Entry> entry = folder.under(name).entry();
    if (!entry || entry->traits.link.empty()) continue;
    host.notes.add(
        cat("warning: the base ", quote(name), " is a link to ", quote(entry->location),
            ", where remove will not know of this archive; a hard link or a copy is safe"));
  }
  if (is_inside) return;
  host.notes.add(cat("warning: the archive is not written in ", quote(folder.name()),
                     ": restoring it will take --family, and remove will not know of it"));
}

std::vector<HeldLock> check_replacing(const std::vector<Place>& places, bool for_good, Run& run) {
  const Host& host = run.host;
  const bool has_joined = !host.family.empty() && places.size() == 1 &&
                          lies_in(places.front(), host.storages[host.family]);
  std::vector<HeldLock> locks;
  if (for_good && !has_joined) locks = lock_families_of(places, run);
  for (const Loss& loss : losses_of(places, has_joined ? Search::kThorough : Search::kQuick, run)) {
    if (loss.is_in_family || has_joined) fail(WM_USAGE, "--force: ", loss.sentence);
    run.host.notes.add(cat("warning: ", loss.sentence));
  }
  return locks;
}

}  // namespace weightmill
