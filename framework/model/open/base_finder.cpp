#include "model/open/base_finder.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "model/open/describe.hpp"
#include "model/open/open.hpp"

namespace weightmill {
namespace {

void add_once(const Names& more, Names& paths) {
  for (const std::string& path : more) {
    if (std::ranges::count(paths, path) == 0) paths.push_back(path);
  }
}

}  // namespace

Names BaseFinder::in_family(Archive& archive) {
  // A salvage may have lost the summary, which would say that the bases were not used after all.
  if (archive.layout().bases.empty()) return {};
  const Storages& storages = run_.host.storages;
  std::vector<Place> folders;
  if (!run_.host.family.empty()) folders.push_back(storages[run_.host.family]);
  if (storages[archive.name()].is(Presence::kFile)) {
    folders.push_back(storages[archive.name()].folder());
    const std::optional<Entry> entry = storages[archive.name()].entry();
    if (entry && !entry->traits.link.empty()) folders.push_back(storages[entry->location].folder());
  }
  Names paths;
  Names missing;
  for (const FamilyBase& base : archive.layout().bases) {
    const Member* member = nullptr;
    Names causes;
    for (auto folder = folders.begin(); member == nullptr && folder != folders.end(); ++folder) {
      Family& family = families_.try_emplace(folder->name(), *folder, run_).first->second;
      Names borrowers;
      for (const std::string& name : borrowers_) {
        if (storages[name].is_within(*folder)) borrowers.push_back(storages[name].own_name());
      }
      member = family.find(base, borrowers);
      const auto ruined = std::ranges::find(family.unreadable(), base.name, &Failure::name);
      add_once({ruined != family.unreadable().end() ? "cannot be read: " + ruined->cause
                                                    : "is not in " + quote(folder->name())},
               causes);
    }
    if (member != nullptr) paths.push_back(member->place.name());
    if (member != nullptr) continue;
    missing.push_back(describe(base) + (causes.empty() ? "" : ", which " + join(causes, " and ")));
  }
  archive.set_missing_bases(join(missing, ", and "));
  // A part of what it needs would only fail later, and less clearly.
  return missing.empty() || !named_.empty() ? paths : Names();
}

// A chain that was made by hand is told by the digests of the files that each archive needs.
Names BaseFinder::among_the_named(const Archive& archive) const {
  Names paths;
  bool has_all = true;
  for (const FileEntry& file : archive.needs().base_files) {
    const auto link = std::ranges::find_if(*links_, [&](const Link& one) {
      return one.digests.contains(file.sha256.value()) &&
             std::ranges::count(borrowers_, one.name) == 0;
    });
    if (link != links_->end()) add_once({link->name}, paths);
    has_all = has_all && link != links_->end();
  }
  if (!has_all) add_once(rest_, paths);
  return paths;
}

void BaseFinder::attach_to_input(Input& input) {
  Names paths = named_;
  for (const auto& archive : input.archives) {
    borrowers_ = {archive->name()};
    add_once(in_family(*archive), paths);
  }
  if (input.archives.size() != 1) borrowers_.clear();
  if (!paths.empty()) attach_base(input, open(paths, input.needs_base() || input.has_pipe()));
}

void BaseFinder::attach_to_base(Input& base) {
  if (!links_) {
    links_.emplace();
    rest_ = named_;
    std::map<const Archive*, std::set<Digest>> digests;
    for (u64 file = 0; file < base.origins.size(); ++file) {
      const std::optional<Digest>& digest = base.catalog.files[file].sha256;
      if (digest) digests[base.origins[file].archive.get()].insert(*digest);
    }
    for (const auto& archive : base.archives) {
      // Those that need nothing come first, since they can close no cycle.
      links_->insert(archive->needs_base() ? links_->end() : links_->begin(),
                     {archive->name(), std::move(digests[archive.get()])});
      if (archive->needs_base()) std::erase(rest_, archive->name());
    }
  }
  for (const auto& archive : base.archives) {
    if (!archive->needs_base()) continue;
    borrowers_.push_back(archive->name());
    Names paths = in_family(*archive);
    if (paths.size() < std::max<std::size_t>(archive->layout().bases.size(), 1)) {
      if (!named_.empty()) add_once(among_the_named(*archive), paths);
    }
    const bool is_too_deep = borrowers_.size() > limits::kChainLength + 1;
    if (!paths.empty() && !is_too_deep) {
      archive->set_base(base.further_bases.emplace_back(open(paths, true)));
    }
    if (is_too_deep || archive->chain_length() >= limits::kChainLength) {
      fail(WM_USAGE, "the chain of bases at ", quote(archive->name()), " is past the limit of ",
           limits::kChainLength, " archives; unpack one of them, and name its files instead");
    }
    borrowers_.pop_back();
  }
}

std::shared_ptr<const BaseModel> BaseFinder::open(const Names& paths, bool is_needed) {
  if (const auto found = opened_.find(paths); found != opened_.end()) return found->second;
  Input input = open_input({.paths = paths,
                            .purpose = Purpose::kBase,
                            .on_damage = taking_damage_if(is_needed),
                            .cache = cache_,
                            .finder = this},
                           run_);
  for (const auto& archive : input.archives) {
    at([] { return "the base"; }, [&] { archive->require_needs(run_.host.registry); });
  }
  if (is_needed) add_rival_names(input, run_);
  return opened_[paths] = std::make_shared<BaseModel>(paths, std::move(input), run_.host);
}

std::shared_ptr<const BaseModel> named_base(const Input& input, const Names& named, Run& run) {
  if (named.empty()) return nullptr;
  if (input.base->paths() == named) return input.base;
  return BaseFinder(named, input.cache, run).open(named, false);
}

}  // namespace weightmill
