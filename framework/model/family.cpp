#include "model/family.hpp"

#include <algorithm>

#include "archive/volumes.hpp"
#include "base/limits.hpp"
#include "model/open/named_file.hpp"

namespace weightmill {
namespace {

/// Of a link to a file beside it: that file's.
std::optional<std::string> name_in_its_folder(const Place& place) {
  const std::optional<Entry> entry = place.entry();
  if (!entry || entry->traits.link.empty()) return std::nullopt;
  const Place target = place.beside(name_of(entry->location));
  const std::optional<Entry> theirs = target.is(Presence::kFile) ? target.entry() : std::nullopt;
  if (!theirs || !theirs->traits.link.empty() || theirs->location != entry->location) {
    return std::nullopt;
  }
  return target.own_name();
}

bool fits(const Member* member, const FamilyBase& base, const Names& borrowers) {
  return member != nullptr && member->identity == base.identity &&
         std::ranges::count(borrowers, member->name()) == 0;
}

}  // namespace

bool Member::may_lend_to(const Member& other) const {
  const auto is_ours = [&](const FileEntry& file) { return digests.contains(file.sha256.value()); };
  return other.bases.empty()
             ? std::ranges::any_of(other.base_files, is_ours)
             : std::ranges::count(other.bases, identity, &FamilyBase::identity) != 0;
}

std::optional<Member> read_member(const Place& place, Run& run) {
  const std::unique_ptr<Container> archive = open_bare_archive(place, run);
  if (!archive || !archive->index.is_described()) return std::nullopt;
  ArchiveIndex& index = archive->index;
  Catalog& catalog = index.catalog;
  std::set<Digest> digests;
  for (u64 file = 0; file < catalog.files.size(); ++file) {
    catalog.files[file].sha256 = *digests.insert(index.digest(file).value()).first;
  }
  std::vector<FileEntry>& base_files = index.outcome.needs.base_files;
  return Member{place,
                identity_of(catalog.files),
                archive->size(),
                catalog.total_bytes(),
                catalog.file_count(),
                base_files.empty() ? std::vector<FamilyBase>() : index.layout.bases,
                std::move(base_files),
                std::move(digests),
                index.layout.volume};
}

const Member* Family::member_named(const std::string& name) {
  if (const auto known = by_name_.find(name); known != by_name_.end()) {
    return known->second ? &*known->second : nullptr;
  }
  const Place place = folder_.under(name);
  std::optional<Member> member;
  try {
    const bool is_file = place.is(Presence::kFile);
    if (const auto target = is_file ? name_in_its_folder(place) : std::nullopt) {
      return member_named(*target);
    }
    if (is_file) member = read_member(place, run_);
    if (is_file && !member) others_.push_back(name);
  } catch (const Error& error) {
    if (error.status() == WM_CANCELLED) throw;
    unreadable_.push_back({name, error.what()});
  }
  by_name_.emplace(name, std::move(member));
  return member_named(name);
}

const std::vector<const Member*>& Family::members() {
  if (members_) return *members_;
  Names names;
  const auto note_and_skip = [&](const std::string& path) {
    if (folder_of(path).empty() && !path.starts_with(kUnprovedPrefix)) names.push_back(path);
    return true;
  };
  if (folder_.is(Presence::kFolder)) static_cast<void>(folder_.list(note_and_skip));
  std::ranges::stable_sort(names, is_naturally_before);
  std::vector<const Member*> found;
  for (const std::string& name : names) {
    run_.poll();
    const Member* member = member_named(name);
    if (member != nullptr && member->name() == name) found.push_back(member);
  }
  return members_.emplace(std::move(found));
}

std::optional<Family::Chain> Family::chain_for(const FamilyBase& base, Walk& walk) {
  const auto from = [&](const Member* member) {
    return fits(member, base, walk.borrowers) ? chain_from(*member, walk) : std::nullopt;
  };
  std::optional<Chain> shortest = from(member_named(base.name));
  if (shortest) return shortest;
  for (const Member* member : members()) {
    const std::optional<Chain> chain = from(member);
    if (chain && (!shortest || chain->length < shortest->length)) shortest = chain;
  }
  return shortest;
}

const Member* Family::find(const FamilyBase& base, const Names& borrowers) {
  Walk walk{{}, borrowers};
  if (const std::optional<Chain> chain = chain_for(base, walk)) return chain->first;
  // What this one lacks may lie in another folder, or be named with --base.
  const auto is_it = [&](const Member* member) { return fits(member, base, borrowers); };
  if (const Member* named = member_named(base.name); is_it(named)) return named;
  const auto twin = std::ranges::find_if(members(), is_it);
  return twin != members().end() ? *twin : nullptr;
}

// A run that kept some volumes leaves others with other lists, which only their names then tie.
std::vector<const Member*> Family::set_of(const Member& member) {
  if (!member.volume) return {&member};
  std::map<u64, const Member*> found{{member.volume->index, &member}};
  const Names named = sibling_volumes(member.place.name(), *member.volume, run_.host.storages);
  for (const Member* other : members()) {
    if (!other->volume || other->volume->recipe != member.volume->recipe) continue;
    if (std::ranges::count(named, other->place.name()) != 0) {
      found[other->volume->index] = other;
    } else if (other->volume->fingerprints == member.volume->fingerprints) {
      found.emplace(other->volume->index, other);
    }
  }
  std::vector<const Member*> set;
  set.reserve(found.size());
  for (const auto& entry : found) set.push_back(entry.second);
  return set;
}

std::optional<u64> Family::chain_length(const Member& member, const Names& avoided) {
  Walk walk{avoided, {}};
  const std::optional<Chain> chain = chain_from(member, walk);
  return chain && !chain->has_avoided ? std::optional(chain->length) : std::nullopt;
}

// What is avoided does not steer the walk, which must take the same twins as a restore would.
std::optional<Family::Chain> Family::chain_from(const Member& member, Walk& walk) {
  if (const auto found = walk.known.find(&member); found != walk.known.end()) return found->second;
  if (member.bases.empty() != member.base_files.empty() ||
      walk.borrowers.size() > limits::kChainLength) {
    return std::nullopt;
  }
  Chain chain{&member, 0, std::ranges::count(walk.avoided, member.name()) != 0};
  walk.borrowers.push_back(member.name());
  const bool is_whole = std::ranges::all_of(member.bases, [&](const FamilyBase& base) {
    const std::optional<Chain> behind = chain_for(base, walk);
    if (!behind) return false;
    chain.length = std::max(chain.length, behind->length + 1);
    chain.has_avoided = chain.has_avoided || behind->has_avoided;
    return true;
  });
  walk.borrowers.pop_back();
  return walk.known[&member] = is_whole ? std::optional(chain) : std::nullopt;
}

std::string describe(const FamilyBase& base) {
  return cat("the archive ", quote(base.name), " with the identity ", hex(base.identity));
}

}  // namespace weightmill
