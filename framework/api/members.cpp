// Listing a family, and removing a member.
#include <weightmill/family.hpp>

#include <algorithm>

#include "api/conversion.hpp"
#include "api/dependants.hpp"
#include "base/clock.hpp"
#include "model/feed/file_feed.hpp"
#include "model/open/open.hpp"

namespace weightmill {
namespace {

MemberInfo info_of_member(const Member& member, Family& family) {
  MemberInfo info{member.name(), hex(member.identity), member.size, member.restored_bytes,
                  member.files};
  for (const FamilyBase& base : member.bases) {
    const Member* lender = family.find(base, {member.name()});
    lender != nullptr ? info.needs.push_back(lender->name()) : info.missing.push_back(base.name);
  }
  info.needs_base = member.bases.empty() && !member.base_files.empty();
  return info;
}

std::optional<Share> share_of(const Member& member) {
  if (!member.volume) return std::nullopt;
  return Share{member.volume->index, member.volume->fingerprints.size()};
}

/// Every step leaves a family whose members all restore: a dependant's replacement has its
/// identity, takes its name at once, and stands neither deeper nor on an archive that goes.
class Removal {
 public:
  Removal(const RemoveRequest& request, Names named_base, Run& run)
      : folder_(run.host.storages[request.archives.front()].folder()),
        named_base_(std::move(named_base)),
        recipe_(recipe_for({.recipe = request.recipe, .settings = request.settings}, run.host)),
        run_(run) {
    if (recipe_.writer_table().needs != WM_NEEDS_RECORDS || recipe_.wrap) {
      fail(WM_USAGE, "the recipe ", quote(recipe_.name),
           " writes no archive that a family can hold");
    }
    if (recipe_.depth == 0) recipe_.depth = kUsualDepth;
    for (const std::string& name : request.archives) {
      const Place place = run.host.storages[name];
      if (!place.is(Presence::kFile)) fail(WM_USAGE, quote(place.name()), " is not a file");
      if (place.open().file->is_remote()) {
        fail(WM_USAGE, quote(place.name()), " is remote, where a family cannot be locked");
      }
      if (!place.folder().is_within(folder_) || !folder_.is_within(place.folder())) {
        fail(WM_USAGE, quote(place.name()), " is not in ", quote(folder_.name()),
             ", as the first is");
      }
      if (std::ranges::count(doomed_, place.own_name()) == 0) doomed_.push_back(place.own_name());
    }
  }

  RemoveResult perform() {
    run_.begin("waiting for the family", 0);
    const HeldLock lock = folder_.lock(true, [&] { run_.report(); });
    RemoveResult result;
    for (bool is_first = true;; is_first = false) {
      Family family(folder_, run_);
      const std::vector<const Member*> doomed = doomed_members(family);
      if (is_first) check(doomed, family);
      const Member* dependant = next_dependant(doomed, family);
      if (dependant == nullptr) {
        delete_all(doomed, family);
        for (const Member* member : doomed)
          result.freed_bytes += static_cast<std::int64_t>(member->size);
        return result;
      }
      const u64 size = keeping_for(*dependant, [&] { return rebase(*dependant, family); });
      proved_.insert(result.rebased.emplace_back(dependant->name()));
      result.freed_bytes += static_cast<std::int64_t>(dependant->size - size);
    }
  }

 private:
  [[nodiscard]] bool is_doomed(const std::string& name) const {
    return std::ranges::count(doomed_, name) != 0;
  }

  template <class Body>
  std::invoke_result_t<Body> keeping_for(const Member& dependant, const Body& body) const {
    return at([&] { return cat("nothing is removed, for the sake of ", quote(dependant.name())); },
              body);
  }

  /// A doomed link to a member is only a name.
  std::vector<const Member*> doomed_members(Family& family) const {
    std::vector<const Member*> doomed;
    for (const std::string& name : doomed_) {
      const Member* member = family.member_named(name);
      if (member != nullptr && member->name() == name) doomed.push_back(member);
      if (member != nullptr) continue;
      for (const Failure& ruined : family.unreadable()) {
        damaged(ruined.cause, "; so nothing can be re-based from it, and rm deletes it as well");
      }
      fail(WM_USAGE, quote(folder_.under(name).name()), " is not an archive of a family");
    }
    return doomed;
  }

  void check(const std::vector<const Member*>& doomed, Family& family) const {
    if (doomed.empty()) return;
    for (const Loss& loss : losses_outside(family, doomed, doomed_, run_)) {
      damaged("nothing is removed: ", loss.sentence);
    }
    for (const Member* member : doomed) {
      for (const Member* other : family.set_of(*member)) {
        if (is_doomed(other->name())) continue;
        fail(WM_USAGE, quote(member->name()), " is a volume, so name ", quote(other->name()),
             " and the rest of its set too");
      }
    }
  }

  /// One that was packed with a named base may need them too, and then joins the family.
  const Member* next_dependant(const std::vector<const Member*>& doomed, Family& family) const {
    for (const Member* other : family.members()) {
      const auto lends = [&](const Member* member) {
        if (other->bases.empty()) return member->may_lend_to(*other);
        return std::ranges::any_of(other->bases, [&](const FamilyBase& base) {
          return base.identity == member->identity && family.find(base, {other->name()}) == member;
        });
      };
      if (!is_doomed(other->name()) && std::ranges::any_of(doomed, lends)) return other;
    }
    return nullptr;
  }

  void delete_all(std::vector<const Member*> doomed, Family& family) {
    // These count on a twin, which may be damaged.
    for (const Member* other : family.members()) {
      const auto may_lend = [&](const Member* member) { return member->may_lend_to(*other); };
      if (!is_doomed(other->name()) && !proved_.contains(other->name()) &&
          std::ranges::any_of(doomed, may_lend)) {
        keeping_for(*other, [&] { prove(other->place, *other); });
      }
    }
    remove_leftovers();
    // Dependants go first, so that a kill leaves none without its base.
    std::ranges::stable_sort(doomed, std::greater(), [&](const Member* member) {
      return family.chain_length(*member).value_or(UINT64_MAX);
    });
    Names links = doomed_;
    for (const Member* member : doomed) std::erase(links, member->name());
    for (const std::string& name : links) folder_.under(name).remove({""});
    for (const Member* member : doomed) member->place.remove({""});
  }

  /// What a member that was packed with a named base may need, and what those may need in turn.
  Names bases_by_hand(const Member& member, Family& family) const {
    Names names = named_base_;
    std::vector<const Member*> chain{&member};
    for (std::size_t next = 0; next < chain.size(); ++next) {
      for (const Member* other : family.members()) {
        if (!chain[next]->bases.empty() || !other->may_lend_to(*chain[next]) ||
            std::ranges::count(chain, other) != 0) {
          continue;
        }
        chain.push_back(other);
        names.push_back(other->place.name());
      }
    }
    return names;
  }

  /// Returns the new size.
  u64 rebase(const Member& member, Family& family) {
    const Place unproved = folder_.under(cat(kUnprovedPrefix, hex(member.identity).substr(0, 16)));
    Input input = open_input({.paths = {member.place.name()},
                              .part = share_of(member),
                              .base = bases_by_hand(member, family)},
                             run_);
    require_decodable(input, BaseCheck::kFirstLoan, run_);
    FamilyRequest wishes{doomed_, input.archives.front()->chain_length()};
    wishes.avoided.push_back(member.name());
    const ChosenBases bases = choose_bases(recipe_, input, family, wishes, run_);
    const std::unique_ptr<Output> output =
        unproved.create(Shape::kFile, {.force = true,
                                       .inputs = input.protected_files(),
                                       .poll = [&] { run_.report(); },
                                       .successor_of = member.place.name()});
    write_output({recipe_, input, bases.view(), member.volume}, *output, run_);
    try {
      prove(unproved, member);
      input.finish();
    } catch (...) {
      unproved.remove({""});
      throw;
    }
    member.place.replace(unproved);
    return output->size();
  }

  /// That `place` restores a member's files without it, and without the doomed ones.
  void prove(const Place& place, const Member& member) {
    const Input input = open_input(
        {.paths = {place.name()}, .purpose = Purpose::kRestore, .part = share_of(member)}, run_);
    Names gone = doomed_;
    gone.push_back(member.name());
    for (const BaseModel* base : input.all_bases()) {
      for (const auto& archive : base->input().archives) {
        for (const std::string& name : gone) {
          if (!run_.host.storages[archive->name()].is_within(folder_.under(name))) continue;
          damaged("it would still need ", quote(name));
        }
      }
    }
    require_decodable(input, BaseCheck::kFirstLoan, run_);
    run_.begin("verifying", input.catalog.total_bytes());
    FileFeed(input, {}, run_).drain();
    if (identity_of(input.catalog.files) != member.identity) {
      fail(WM_FAULT, "its replacement holds other files");
    }
  }

  /// Those of a removal that was killed.
  void remove_leftovers() const {
    Names names;
    static_cast<void>(folder_.list([&](const std::string& path) {
      if (path.starts_with(kUnprovedPrefix)) names.push_back(path);
      return true;
    }));
    for (const std::string& name : names) folder_.under(name).remove({""});
  }

  Place folder_;
  Names named_base_;
  Recipe recipe_;
  Run& run_;
  Names doomed_;
  std::set<std::string> proved_;
};

}  // namespace

std::vector<MemberInfo> list_family(const std::string& folder, const Options& options) {
  Host host(options);
  Run run(host, options);
  return run.perform([&] {
    Family family(host.storages[folder], run);
    std::vector<MemberInfo> members;
    for (const Member* member : family.members())
      members.push_back(info_of_member(*member, family));
    for (const auto& [name, cause] : family.unreadable()) {
      host.notes.add(cat("warning: ", quote(name), " cannot be read: ", cause));
    }
    return members;
  });
}

RemoveResult remove_archives(const RemoveRequest& request, const Options& options) {
  if (request.archives.empty()) fail(WM_USAGE, "there is no archive to remove");
  const Stopwatch watch;
  // A proof is always a full one, and counts on the archive's own folder alone.
  Options strict = options;
  strict.check = Check::kFull;
  strict.family.clear();
  Host host(strict);
  Run run(host, strict);
  return run.perform([&] {
    RemoveResult result = Removal(request, options.base, run).perform();
    result.seconds = watch.seconds();
    return result;
  });
}

}  // namespace weightmill
