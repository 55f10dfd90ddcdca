#include "model/open/open.hpp"

#include <algorithm>

#include "archive/volumes.hpp"
#include "model/choice/choice.hpp"
#include "model/open/base_finder.hpp"
#include "model/open/named_file.hpp"

namespace weightmill {
namespace {

class InputOpener {
 public:
  InputOpener(const OpenRequest& request, Run& run)
      : request_(request), rules_(request), run_(run), storages_(run.host.storages) {
    input_.cache = request.cache ? request.cache : std::make_shared<ChunkCache>(run.host);
    input_.allow_damaged = rules_.takes_damage();
    input_.way_past = rules_.way_past_damage();
  }

  Input open() {
    const Names& paths = request_.paths;
    if (paths.empty()) fail(WM_USAGE, "there is no input");
    if (request_.part) check_share(*request_.part);
    const auto is_folder = [&](const std::string& path) {
      return storages_[path].is(Presence::kFolder);
    };
    const bool keeps_folder_names = std::ranges::count_if(paths, is_folder) > 1;
    for (const std::string& path : paths) {
      is_folder(path) ? add_folder(storages_[path], keeps_folder_names)
                      : add_named(storages_[path]);
    }
    if (is_base() && paths.size() == 1) add_sibling_volumes(paths.front());
    add_archives();
    try {
      if (!is_base()) input_.catalog.check_paths_distinct();
    } catch (const Error& error) {
      fail(WM_USAGE, "the inputs clash: ", error.what());
    }
    check_includes();
    if (is_base()) {
      request_.finder->attach_to_base(input_);
    } else if (request_.purpose != Purpose::kList) {
      BaseFinder(request_.base, input_.cache, run_).attach_to_input(input_);
    }
    if (rules_.describes()) describe();
    if (rules_.needs_something_known()) require_something_known();
    if (request_.part && !has_volumes_) {
      const std::vector<u64> shares = balance_files(input_.catalog, request_.part->count);
      return input_.subset(files_of_share(shares, request_.part->index - 1));
    }
    return std::move(input_);
  }

 private:
  /// Of a base, one volume brings its set, and files may have the same path.
  [[nodiscard]] bool is_base() const { return request_.purpose == Purpose::kBase; }

  /// Among several globs, a mistyped one would pass unseen. A share may well have none of the
  /// files.
  void check_includes() const {
    if (request_.part) return;
    for (const std::string& glob : request_.filter.include) {
      const auto matches = [&](const FileEntry& file) { return matches_path({glob}, file.path); };
      if (std::ranges::any_of(input_.catalog.files, matches)) continue;
      if (input_.origins.empty()) fail(WM_USAGE, "--include: no file matches ", quote(glob));
      run_.host.notes.add("warning: no file matches " + quote(glob));
    }
  }

  void add_folder(const Place& place, bool keep_name) {
    if (rules_.takes_only_archives()) damaged(quote(place.name()), " is a folder, not an archive");
    const Provenance::Folder folder{place, keep_name ? place.own_name() : ""};
    input_.provenance->folders.push_back(folder);
    for (const Listed& file : list_files(folder, request_.filter, input_.provenance->excluded)) {
      add_plain(file.open(), file.path, file.flags);
      input_.provenance->linked_files += file.is_linked ? 1 : 0;
    }
  }

  u64 add_plain(const SharedSource& source, const std::string& path, std::uint32_t flags) {
    const u64 file = input_.catalog.add_file({path, source->size(), flags});
    input_.origins.push_back({source});
    input_.provenance->opened.add(source);
    return file;
  }

  void add_named(const Place& place) {
    NamedFile named;
    try {
      named = open_named_file(place, rules_, input_.cache, run_);
    } catch (const Error& error) {
      // One ruined volume must not keep the others from being salvaged.
      const bool may_go_on = rules_.is_salvage() && request_.paths.size() > 1;
      if (error.status() != WM_DAMAGED || !may_go_on) throw;
      input_.unreadable.emplace_back(error.what());
      if (place.is(Presence::kFile)) input_.provenance->opened.add(place.open().file);
      return;
    }
    if (named.original) input_.provenance->opened.add(named.original);
    if (named.archive) return add_to_archives(std::move(named.archive));
    const bool is_renamed = place.name() == "-" && !request_.stdin_name.empty();
    const std::string path = is_renamed ? request_.stdin_name : place.own_name();
    if (request_.filter.leaves_out(path)) return input_.provenance->excluded.push_back(place);
    named_.emplace(add_plain(named.plain, path, named.flags), place);
    if (named.original) input_.provenance->named.emplace(named.plain->name(), place);
  }

  void add_to_archives(std::shared_ptr<Archive> archive) {
    std::optional<Volume>& ours = archive->container().index.layout.volume;
    if (ours && ours->fingerprints == last_fingerprints_) ours->fingerprints = last_fingerprints_;
    if (ours) last_fingerprints_ = ours->fingerprints;
    archives_.push_back(std::move(archive));
  }

  void add_sibling_volumes(const std::string& path) {
    if (archives_.empty()) return;
    const std::optional<Volume> volume = archives_.front()->layout().volume;
    for (const std::string& other : volume ? sibling_volumes(path, *volume, storages_) : Names()) {
      add_named(storages_[other]);
    }
  }

  void add_archives() {
    std::vector<std::shared_ptr<Archive>> volumes;
    std::copy_if(archives_.begin(), archives_.end(), std::back_inserter(volumes),
                 [](const auto& archive) { return archive->layout().volume.has_value(); });
    const auto number = [](const auto& archive) { return archive->layout().volume->index; };
    // A base is pinned by checksums, and may be made of any archives.
    const auto is_of_another_set = [&](const auto& archive) {
      return !archive->layout().volume ||
             archive->layout().volume->recipe != volumes.front()->layout().volume->recipe ||
             archive->layout().volume->fingerprints !=
                 volumes.front()->layout().volume->fingerprints;
    };
    // Its family may supply a volume that was also named, in another place or spelling.
    const auto is_repeated = [&](const auto& archive) {
      return std::ranges::count(volumes, archive->layout().volume->index, number) > 1;
    };
    has_volumes_ =
        !volumes.empty() && !(is_base() && (std::ranges::any_of(archives_, is_of_another_set) ||
                                            std::ranges::any_of(volumes, is_repeated)));
    if (has_volumes_) {
      if (volumes.size() != archives_.size()) {
        const auto stray =
            std::find_if(archives_.begin(), archives_.end(),
                         [](const auto& archive) { return !archive->layout().volume; });
        damaged(quote((*stray)->name()), ": foreign, since it is no volume and ",
                quote(volumes.front()->name()), " is");
      }
      check_volumes_agree(volumes);
      note_missing(missing_volumes(volumes, request_.part));
      std::erase_if(archives_,
                    [&](auto& one) { return !volume_is_wanted(number(one), request_.part); });
      std::sort(archives_.begin(), archives_.end(),
                [&](const auto& a, const auto& b) { return number(a) < number(b); });
    }
    for (const auto& archive : archives_) add_archive(archive);
  }

  void note_missing(const std::string& sentence) {
    if (sentence.empty()) return;
    if (rules_.archive_mode() == WM_OPEN_THOROUGH) {
      damaged(sentence, "; to restore, verify or export one alone, give --part I/N");
    }
    if (rules_.is_salvage()) return input_.unreadable.push_back(sentence);
    run_.host.notes.add("warning: " + sentence);
  }

  void add_archive(const std::shared_ptr<Archive>& archive) {
    Catalog catalog = std::move(archive->container().index.catalog);
    std::vector<bool> keep;
    for (u64 file = 0; file < catalog.files.size(); ++file) {
      keep.push_back(!request_.filter.leaves_out(catalog.files[file].path));
      if (!keep.back()) {
        input_.provenance->excluded_in_archives +=
            catalog.files[file].flags != WM_FILE_FOLDER ? 1 : 0;
        continue;
      }
      catalog.files[file].sha256 = archive->container().digest(file);
      input_.origins.push_back({nullptr, archive, file});
    }
    if (input_.catalog.files.empty() && request_.filter.is_empty()) {
      input_.catalog = std::move(catalog);
    } else {
      input_.catalog.add_from(catalog, keep);
    }
    input_.archives.push_back(archive);
  }

  [[nodiscard]] Stored trust_in_archives() const {
    const Registry& registry = run_.host.registry;
    bool has_all = !is_base() || has_volumes_ || archives_.size() < 2;
    for (const auto& archive : archives_) {
      if (!rules_.needs_tensors() || archive->container().is_pipe()) return Stored::kTrusted;
      for (const auto& [name, wire_version] : archive->needs().steps) {
        const Plugin* plugin = registry.find(name, Role::kStep);
        if (plugin == nullptr || plugin->step->wire_version < wire_version) return Stored::kTrusted;
      }
      const std::optional<Volume>& volume = archive->layout().volume;
      has_all = has_all && (!volume || volume->fingerprints.size() == archives_.size());
    }
    for (const FileEntry& file : input_.catalog.files) {
      has_all = has_all && (file.reader.empty() || registry.find(file.reader, Role::kReader));
    }
    return has_all ? Stored::kRelinked : Stored::kCompleted;
  }

  u64 fetch(u64 file, const std::string& name, const std::string& path) {
    if (request_.filter.leaves_out(path)) return WM_FILE_NOT_WANTED;
    if (!named_.contains(file)) return WM_FILE_MISSING;
    if (!rules_.fetches_sets()) {
      run_.host.notes.add(cat("warning: ", input_.show(file), " is one file of a set, and the ",
                              "others are left out; name their folder to take them all"));
      return WM_FILE_NOT_WANTED;
    }
    const Place place = named_.at(file).beside(name);
    if (!place.is(Presence::kFile)) return WM_FILE_MISSING;
    const Opened opened = place.open();
    return named_.emplace(add_plain(opened.file, path, opened.flags), place).first->first;
  }

  void describe() {
    const Stored stored = trust_in_archives();
    const Findings findings = describe_files(
        input_, stored, [&](auto&&... arguments) { return fetch(arguments...); }, run_);
    // A stored catalog has its choice made, and its files may not be readable now.
    if (stored == Stored::kTrusted && request_.model.empty() && findings.damage.empty() &&
        std::ranges::all_of(input_.origins, [](auto& from) { return from.is_described(); })) {
      return;
    }
    Scope scope = find_scope(input_, findings.members, request_.model, request_.paths, run_);
    if (rules_.needs_only_the_model()) {
      std::set<u64> damaged_files;
      for (const auto& [file, cause] : findings.damage) damaged_files.insert(file);
      excuse_losers(input_.catalog, damaged_files, scope);
    }
    for (const auto& [file, cause] : findings.damage) {
      if (scope.files[file]) take_damage(file, cause, scope.arrangement.excused.contains(file));
    }
    for (auto& [file, paths] : scope.arrangement.absent) {
      const bool may_be_elsewhere = has_volumes_ && stored != Stored::kRelinked;
      std::erase_if(paths, [&](const std::string& path) {
        return may_be_elsewhere || request_.filter.leaves_out(path);
      });
    }
    if (is_base()) return;
    choose_model(input_, scope,
                 request_.purpose == Purpose::kExportToLoad ? Rivals::kLeftOut : Rivals::kKept);
    if (!request_.model.empty()) require_weights(scope);
    // A shard that is named alone is wanted alone.
    for (Omission& omission : input_.catalog.omissions) {
      const bool is_alone = named_.contains(omission.file) && request_.paths.size() == 1;
      if (!is_alone || omission.absent_path.empty()) continue;
      omission.is_hole = false;
      omission.cause = "only one shard was named; name their folder to take them all";
    }
  }

  void require_weights(const Scope& scope) {
    bool has_weights = !input_.catalog.omissions.empty();
    Catalog::for_each_tensor(input_.catalog, [&](const TensorEntry& tensor) {
      has_weights = has_weights || scope.files[tensor.file];
    });
    if (!has_weights) fail(WM_USAGE, "--model: ", quote(request_.model), " holds no weights");
  }

  // What is inside an archive is kept whatever its state: it may be the only copy.
  void take_damage(u64 file, const std::string& cause, bool is_excused) {
    const std::string sentence = cat(input_.show(file), ": ", cause);
    if (!is_excused && !rules_.takes_damage() && !input_.origins[file].is_archive()) {
      damaged(sentence, "; ", input_.way_past);
    }
    run_.host.notes.tolerate(sentence);
    input_.catalog.add_omission({file, "", "it is damaged: " + cause});
  }

  /// Reading a file that nothing vouches for proves nothing, and may mean a ruined archive.
  void require_something_known() const {
    const Catalog& catalog = input_.catalog;
    const bool is_lone = catalog.files.size() == 1;
    if (!input_.archives.empty() || !catalog.tensors.empty()) return;
    if (is_lone && !catalog.files.front().reader.empty()) return;
    for (u64 file = 0; file < catalog.files.size(); ++file) {
      if (input_.expected_digest(file)) return;
    }
    damaged(is_lone ? input_.show(0) : "the input",
            " is neither an archive nor a model, so there is nothing to verify it by");
  }

  const OpenRequest& request_;
  OpenRules rules_;
  Run& run_;
  const Storages& storages_;
  Input input_;
  std::vector<std::shared_ptr<Archive>> archives_;
  Fingerprints last_fingerprints_;
  std::map<u64, Place> named_;  // The files that are in no folder or archive of the input.
  bool has_volumes_ = false;
};

}  // namespace

std::vector<Listed> list_files(const Provenance::Folder& folder, const FileFilter& filter,
                               std::vector<Place>& excluded) {
  const auto& [place, prefix] = folder;
  if (!prefix.empty() && matches_path(filter.exclude, prefix)) {
    excluded.push_back(place);
    return {};
  }
  std::vector<Listed> files = place.list([&](const std::string& path) {
    if (!matches_last_name(filter.exclude, join_path(folder.prefix, path))) return false;
    excluded.push_back(folder.place.under(path));
    return true;
  });
  std::vector<Listed> wanted;
  for (Listed& file : files) {
    const std::string inner =
        std::exchange(file.path, file.path.empty() ? prefix : join_path(prefix, file.path));
    if (file.path.empty()) continue;
    if (filter.include.empty() || matches_path(filter.include, file.path)) {
      wanted.push_back(std::move(file));
    } else if (file.flags != WM_FILE_FOLDER) {
      excluded.push_back(place.under(inner));
    }
  }
  return wanted;
}

Input open_input(const OpenRequest& request, Run& run) { return InputOpener(request, run).open(); }

}  // namespace weightmill
