#include "api/deletion.hpp"

#include <algorithm>

#include "api/dependants.hpp"
#include "model/base_model.hpp"
#include "model/open/open.hpp"

namespace weightmill {
namespace {

void find_newcomers(const Input& source, const FileFilter& filter, std::vector<Failure>& failures) {
  std::map<std::string_view, u64> versions;
  for (u64 file = 0; file < source.origins.size(); ++file) {
    const SharedSource& lone = source.origins[file].source;
    if (lone) versions[source.catalog.files[file].path] = lone->version();
  }
  std::vector<Place> excluded;
  for (const Provenance::Folder& folder : source.provenance->folders) {
    for (const Listed& file : list_files(folder, filter, excluded)) {
      const auto known = versions.find(file.path);
      if (known != versions.end() && known->second == file.version) continue;
      failures.push_back(
          {file.path,
           cat(quote(file.path), known == versions.end() ? " appeared in " : " changed in ",
               quote(folder.place.name()), " while it was being compared")});
    }
  }
}

u64 count_excluded(const Provenance& source, Notes& notes) {
  constexpr std::size_t kMostNamed = 3;
  u64 count = source.excluded_in_archives;
  Names named;
  for (const Place& place : source.excluded) {
    count += place.contents().size();
    if (named.size() < kMostNamed) named.push_back(place.name());
  }
  if (count == 0) return 0;
  notes.add(cat("warning: ", counted(count, "file"), " of the source",
                count == 1 ? " was" : " were", " excluded, and not compared",
                named.empty() ? "" : ": " + quote_all(named),
                named.size() < source.excluded.size() ? " and more" : ""));
  return count;
}

/// What would be lost with the source, and cannot be done without.
class Hazards {
 public:
  Hazards(const Input& source, const Names& against, const Host& host) : host_(host) {
    for (const std::string& name : against) doomed_.push_back(host.storages[name]);
    for (const SharedSource& file : source.provenance->opened.all())
      locations_.insert(file->location());
    locations_.erase("");
  }

  /// Each file of an archive or copy, and each link in it.
  void check_input(const Input& input) {
    check_mounts(input);
    for (const SharedSource& file : input.provenance->opened.all()) {
      if (check(*file, "") || !locations_.contains(file->location())) continue;
      found.push_back(
          cat(quote(file->name()), " is the very file that the source has, and no copy"));
    }
    for (const Place& excluded : input.provenance->excluded) {
      for (const std::string& name : excluded.contents()) check(name, name, "");
    }
  }

  /// An archive names only some of those that it needs, and none that its bases do.
  void check_plugins() {
    for (const Plugin& plugin : host_.registry.all()) {
      if (!plugin.bundled) check(plugin.library, plugin.library, "the plugin ");
    }
  }

  void check_mounts(const Input& input) {
    if (auto doubt = doubt_of_mounts(input)) found.push_back(std::move(*doubt));
  }

  void check_base(const BaseModel& base, const Input& source) {
    check_mounts(base.input());
    const std::vector<bool> lenders = base.files_with_tensors();
    const Names shared = base.files_among(source, lenders);
    for (const std::string& name : shared) found.push_back(base_among_sources(name));
    std::set<std::string> others;
    for (u64 file = 0; file < lenders.size(); ++file) {
      if (lenders[file]) others.insert(base.input().origins[file].name());
    }
    for (const std::string& name : shared) others.erase(name);
    for (const SharedSource& file : base.input().provenance->opened.all()) {
      if (others.contains(file->name())) check(*file, "the base ");
    }
  }

  Names found;

 private:
  // Standard input has a name that is nobody's, and may be a file all the same.
  bool check(const Source& file, std::string_view what) {
    const bool has_name = !host_.storages[file.name()].is(Presence::kAbsent);
    return check(has_name ? file.name() : file.location(), file.name(), what);
  }

  bool check(const std::string& name, const std::string& shown, std::string_view what) {
    const auto holds = [&](const Place& place) { return host_.storages[name].is_within(place); };
    const auto holder = name.empty() ? doomed_.end() : std::ranges::find_if(doomed_, holds);
    if (holder == doomed_.end()) return false;
    found.push_back(cat(what, quote(shown), " lies in or links into the source ",
                        quote(holder->name()), ", and would be lost with it"));
    return true;
  }

  const Host& host_;
  std::vector<Place> doomed_;
  std::set<std::string>
      locations_;  // Of the source's files, which may be the targets of its links.
};

}  // namespace

void judge_deletion(const Input& input, const Input& source, const VerifyRequest& request, Run& run,
                    VerifyResult& result) {
  Host& host = run.host;
  Hazards hazards(source, request.against, host);
  hazards.check_input(input);
  hazards.check_mounts(source);
  hazards.check_plugins();
  for (const BaseModel* base : input.all_bases()) {
    if (input.needs_base()) hazards.check_base(*base, source);
  }
  const auto is_pipe = [&](const std::string& name) {
    return host.storages[name].is(Presence::kStream);
  };
  if (!source.provenance->excluded.empty() && std::ranges::any_of(request.inputs, is_pipe)) {
    hazards.found.emplace_back("what came down the pipe may be among the source's excluded files");
  }
  for (Loss& loss : losses_of(places_of(source, host), Search::kThorough, run)) {
    hazards.found.push_back(std::move(loss.sentence));
  }
  std::ranges::sort(hazards.found);
  for (const std::string& hazard : hazards.found) host.notes.add("warning: " + hazard);
  result.excluded = count_excluded(*source.provenance, host.notes);
  find_newcomers(source, {request.exclude, request.include}, result.failures);
  const bool is_whole = !request.part || request.part->count == 1;
  result.safe_to_delete = is_whole && result.failures.empty() && hazards.found.empty();
}

}  // namespace weightmill
