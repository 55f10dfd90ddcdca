#include "api/removal.hpp"

#include <set>

#include "api/dependants.hpp"
#include "model/base_model.hpp"
#include "model/open/open.hpp"

namespace weightmill {
namespace {

/// None if there is no archive that can be read.
std::deque<FileEntry> files_in(const std::string& path, Share share, Run& run) {
  if (!run.host.storages[path].is(Presence::kFile)) return {};
  try {
    Input old = open_input({.paths = {path}, .purpose = Purpose::kList, .part = share}, run);
    if (!old.archives.empty()) return std::move(old.catalog.files);
  } catch (const Error& error) {
    if (error.status() != WM_DAMAGED) throw;
  }
  return {};
}

}  // namespace

// Files are told by their last names, since a folder's own name is kept only among several.
void refuse_remains(const Input& input, const Names& outputs, Run& run) {
  std::multiset<std::pair<std::string, u64>> unmatched;
  for (const FileEntry& file : input.catalog.files) {
    if (file.flags != WM_FILE_FOLDER) unmatched.emplace(name_of(file.path), file.size);
  }
  std::string loss;
  for (u64 index = 0; index < outputs.size(); ++index) {
    for (const FileEntry& file : files_in(outputs[index], {index + 1, outputs.size()}, run)) {
      if (file.flags == WM_FILE_FOLDER || unmatched.extract({name_of(file.path), file.size}))
        continue;
      if (loss.empty()) loss = cat(quote(outputs[index]), ": it holds ", quote(file.path));
    }
  }
  if (loss.empty() || !unmatched.empty()) return;
  fail(WM_USAGE, "--rm will not replace ", loss, " as well as the input's files, which may be ",
       "what an earlier --rm left. If it is not needed, delete it first");
}

void check_removal(const Conversion& conversion, const ConvertRequest& request, Run& run) {
  const Host& host = run.host;
  const auto refuse = [](const auto&... cause) { fail(WM_USAGE, "--rm ", cause...); };
  const wm_writer& writer = conversion.recipe.writer_table();
  if (!conversion.recipe.is_exact() || writer.writes_folder != 0)
    refuse("needs a recipe that writes an archive");
  if (request.part || request.salvage) refuse("goes with neither --part nor --salvage");
  const Place output = host.storages[request.output];
  if (output.is(Presence::kStream)) refuse("cannot verify what goes down a pipe");
  for (const SharedSource& file : conversion.input.provenance->opened.all()) {
    if (file->is_remote()) refuse("deletes nothing remote, such as ", quote(file->name()));
  }
  for (const std::string& name : request.inputs) {
    const Place input = host.storages[name];
    if (input.is(Presence::kStream) || name == "/dev/stdin") refuse("cannot delete a pipe");
    if (output.is_within(input)) refuse("needs an archive outside the input ", quote(input.name()));
    if (!input.is_in_storage_of(output))
      refuse("needs the archive in the same storage as ", quote(input.name()));
  }
  for (const Loss& loss : losses_of(places_of(conversion.input, host), Search::kThorough, run)) {
    refuse("would harm another archive: ", loss.sentence);
  }
  if (const auto& base = conversion.bases.model) {
    if (const auto doubt = doubt_of_mounts(base->input()))
      refuse("cannot trust the base: ", *doubt);
  }
  if (conversion.input.provenance->excluded_in_archives != 0) {
    refuse("would delete an archive of which some files are left out");
  }
  if (request.volume_size == 0) refuse_remains(conversion.input, {request.output}, run);
}

void remove_sources(const Input& input, const ConvertRequest& request, const Names& outputs,
                    Options options, Run& run) {
  Host& host = run.host;
  const std::vector<HeldLock> locks = lock_families_of(places_of(input, host), run);
  options.check = Check::kFull;
  options.on_file = nullptr;
  host.free_idle_workspaces();
  const VerifyResult proof = verify({.inputs = outputs,
                                     .against = request.inputs,
                                     .exclude = request.exclude,
                                     .include = request.include},
                                    options);
  if (!proof.safe_to_delete) {
    damaged("the archive is written, and nothing was deleted: ",
            proof.failures.empty() ? "that would harm the archive" : proof.failures.front().cause);
  }
  std::set<std::string_view> packed;
  for (const Origin& origin : input.origins) packed.insert(origin.name());
  // Folders are listed before the last look at their files, and nothing comes between that and the
  // end.
  std::vector<std::pair<Place, Names>> doomed;
  for (const std::string& name : request.inputs) {
    const Place place = host.storages[name];
    if (!place.is(Presence::kFolder) && packed.contains(name))
      doomed.emplace_back(place, Names{""});
  }
  for (const Provenance::Folder& folder : input.provenance->folders) {
    Names& paths = doomed.emplace_back(folder.place, Names()).second;
    std::vector<Place> excluded;
    for (const Listed& file : list_files(folder, {request.exclude, request.include}, excluded)) {
      std::string path =
          file.path.substr(std::min(file.path.size(), join_path(folder.prefix, "").size()));
      if (packed.contains(folder.place.under(path).name())) paths.push_back(std::move(path));
    }
  }
  input.finish();
  for (const auto& [place, paths] : doomed) place.remove(paths);
}

}  // namespace weightmill
