#include <algorithm>

#include "api/conversion.hpp"
#include "api/dependants.hpp"
#include "api/families.hpp"
#include "api/files.hpp"
#include "api/removal.hpp"
#include "api/volumes.hpp"
#include "archive/volumes.hpp"
#include "base/clock.hpp"
#include "model/feed/file_feed.hpp"
#include "model/open/base_finder.hpp"
#include "model/open/open.hpp"
#include "model/preserve.hpp"
#include "storage/sole_model.hpp"

namespace weightmill {
namespace {

void check_stdin_name(const ConvertRequest& request) {
  if (std::ranges::count(request.inputs, "-") == 0)
    fail(WM_USAGE, "--name names standard input, which is no input");
  try {
    check_relative_path(request.stdin_name);
  } catch (const Error& error) {
    fail(WM_USAGE, "--name: ", error.what());
  }
}

void check_flags(const ConvertRequest& request, const Recipe& recipe) {
  const std::uint32_t needs = recipe.writer_table().needs;
  const std::string writer = "the writer " + quote(recipe.writer->plugin().name);
  if (request.exact_only && !recipe.is_exact()) {
    fail(WM_USAGE, writer,
         " exports tensors, from which the files cannot be restored; use convert for that");
  }
  if (!request.model.empty() && recipe.is_exact()) {
    fail(WM_USAGE, "--model chooses the tensors of an export, and ", writer, " keeps whole files");
  }
  if (request.preserve && needs != WM_NEEDS_RECORDS) {
    fail(WM_USAGE, "--preserve is for packing an archive, and ", writer, " writes none");
  }
  if (!request.stdin_name.empty()) check_stdin_name(request);
  if (request.part) check_share(*request.part);
  const bool is_one_model = (recipe.writer_table().flags & WM_WRITER_ONE_MODEL) != 0;
  if (request.part && request.part->count > 1 && is_one_model) {
    fail(WM_USAGE, "--part takes a share of the files, and ", writer, " writes one whole model");
  }
  if (request.part && request.volume_size != 0)
    fail(WM_USAGE, "give --part or --volume-size, not both");
  if (request.volume_size != 0 && needs != WM_NEEDS_RECORDS)
    fail(WM_USAGE, writer, " writes no volumes");
  if (request.volume_size != 0 && request.output == "-")
    fail(WM_USAGE, "volumes cannot go to a pipe");
}

Purpose purpose_of(const wm_writer& writer) {
  if (writer.needs == WM_NEEDS_WHOLE_FILES) {
    return writer.writes_folder != 0 ? Purpose::kRestore : Purpose::kStream;
  }
  if (writer.needs != WM_NEEDS_TENSORS) return Purpose::kPack;
  return (writer.flags & WM_WRITER_ONE_MODEL) != 0 ? Purpose::kExportToLoad : Purpose::kExport;
}

Recipe recipe_by_extension(const ConvertRequest& request, const Host& host) {
  Recipe recipe = load_recipe(recipe_for_name(request.output), host);
  if (request.exact_only && !recipe.is_exact()) return load_recipe("default", host);
  return recipe;
}

/// A recipe may keep a place for them, before a view that goes by names. If not, they come last.
void add_renames(Recipe& recipe, const Names& rules, const Plugin& plugin) {
  const auto is_the_place = [&](const Settings& view) {
    return &view.plugin() == &plugin && view.values() == Settings(plugin).values();
  };
  const auto place = std::ranges::find_if(recipe.views, is_the_place);
  (place != recipe.views.end() ? *place : recipe.views.emplace_back(plugin)).set("rules", rules);
}

/// Among several globs, a mistyped one would pass unseen. A lone one leaves nothing to export.
void warn_of_idle_globs(const Names& globs, const Input& input, Host& host) {
  if (globs.size() < 2) return;
  const TensorSet tensors(input, {}, host);
  for (const std::string& glob : globs) {
    const auto matches = [&](const TensorEntry* tensor) {
      return matches_glob(glob, tensor->name);
    };
    if (std::ranges::none_of(tensors.entries(), matches)) {
      host.notes.add(cat("warning: no tensor matches ", quote(glob)));
    }
  }
}

void warn_of_gaps(const Input& input, Notes& notes) {
  for (const Omission& omission : input.catalog.omissions) {
    if (omission.absent_path.empty()) continue;
    notes.add(cat("warning: the model lacks ", quote(omission.absent_path), ": ", omission.cause));
  }
}

/// Plain bytes compress less well than tensors, and are no part of an export.
void warn_of_plain_files(const Input& input, Notes& notes) {
  constexpr u64 kLargeFile = 32 * kMiB;
  const Catalog& catalog = input.catalog;
  std::vector<bool> is_understood(catalog.files.size());
  Catalog::for_each_tensor(catalog,
                           [&](const TensorEntry& tensor) { is_understood[tensor.file] = true; });
  std::map<u64, std::string_view> causes;
  for (const Omission& omission : catalog.omissions) {
    if (omission.absent_path.empty()) causes.emplace(omission.file, omission.cause);
  }
  for (u64 file = 0; file < catalog.files.size(); ++file) {
    const FileEntry& entry = catalog.files[file];
    if (is_understood[file] || input.origins[file].is_archive()) continue;
    if (const auto cause = causes.find(file); cause != causes.end()) {
      if (cause->second.starts_with("it is damaged")) continue;  // That has been said.
      notes.add(cat("warning: ", input.show(file), " is packed as plain bytes: ", cause->second));
    } else if (entry.size >= kLargeFile && entry.reader.empty()) {
      notes.add(cat("warning: ", input.show(file), " went unrecognised, so its ",
                    format_size(entry.size), " are packed as plain bytes"));
    }
  }
}

void note_links(const Input& input, Notes& notes) {
  const u64 linked = input.provenance->linked_files;
  if (linked == 0) return;
  notes.add(cat(counted(linked, "file"), linked == 1 ? " is" : " are",
                " reached through links, and will be restored as plain files; --preserve keeps "
                "the links whose targets are in the input"));
}

/// Drops the files that cannot be restored exactly.
void keep_intact_files(Conversion& conversion, Run& run) {
  Input& input = conversion.input;
  for (const std::string& cause : input.unreadable) conversion.lost.push_back({"", cause});
  run.begin("salvaging", input.catalog.total_bytes());
  std::vector<bool> intact(input.origins.size(), true);
  {
    FileFeed feed(input, {.tolerant = true}, run);
    feed.drain();
    for (const auto& [file, cause] : feed.failures()) {
      conversion.lost.push_back({input.catalog.files[file].path, cause});
      intact[file] = false;
    }
  }
  for (u64 file = 0; file < intact.size(); ++file) {
    if (!intact[file] || input.expected_digest(file)) continue;
    run.host.notes.add(
        cat("warning: ", quote(input.origins[file].name()),
            " has no SHA-256 left, so only the checksums of its chunks vouch for its files"));
  }
  input = input.subset(intact);
}

/// The output, or the files in its folder that a restore will replace. A remote folder is not
/// searched, which would take a request for each file.
std::vector<Place> files_in_the_way(const WriteJob& job, const Place& output) {
  if (output.is(Presence::kFile)) return {output};
  const bool restores = purpose_of(job.recipe.writer_table()) == Purpose::kRestore;
  if (!restores || !output.is(Presence::kFolder) || !output.entry()) return {};
  std::vector<Place> places;
  for (const FileEntry& file : job.input.catalog.files) {
    Place place = output.under(file.path);
    if (place.is(Presence::kFile)) places.push_back(std::move(place));
  }
  return places;
}

}  // namespace

const char* version() { return WEIGHTMILL_VERSION; }

Recipe recipe_for(const ConvertRequest& request, const Host& host) {
  const Registry& registry = host.registry;
  Recipe recipe = request.recipe.empty() ? recipe_by_extension(request, host)
                                         : load_recipe(request.recipe, host);
  for (const std::string& setting : request.settings) apply_setting(recipe, setting, registry);
  if (!request.tensors.empty() || (!recipe.is_exact() && !request.exclude.empty())) {
    Settings& select =
        *recipe.views.emplace(recipe.views.begin(), registry.require("select", Role::kView));
    select.set("include", request.tensors);
    select.set("exclude", request.exclude);
    at([] { return "--tensor"; }, [&] { check_writer_fits(recipe); });
  }
  if (!request.rename.empty()) {
    add_renames(recipe, request.rename, registry.require("rename", Role::kView));
    at([] { return "--rename"; }, [&] { check_writer_fits(recipe); });
  }
  return recipe;
}

Conversion prepare(const ConvertRequest& request, const Names& base, Run& run) {
  Conversion conversion{recipe_for(request, run.host), {}, {}, {}, {}};
  check_flags(request, conversion.recipe);
  if (request.recipe.empty() && conversion.recipe.name != recipe_for_name(request.output)) {
    run.host.notes.add(cat("warning: pack writes an archive, whatever the name ",
                           quote(request.output), " suggests; use convert to export tensors"));
  }
  const std::uint32_t needs = conversion.recipe.writer_table().needs;
  conversion.input = open_input(
      {.paths = request.inputs,
       .purpose = purpose_of(conversion.recipe.writer_table()),
       .on_damage = request.salvage ? OnDamage::kSalvage : taking_damage_if(request.allow_damaged),
       .filter = {request.exclude, request.include},
       .part = needs != WM_NEEDS_RECORDS ? request.part : std::nullopt,
       .base = base,
       .model = request.model,
       .stdin_name = request.stdin_name},
      run);
  const bool is_piped =
      !request.output.empty() && run.host.storages[request.output].is(Presence::kStream);
  require_decodable(conversion.input, is_piped ? BaseCheck::kEveryLoan : BaseCheck::kFirstLoan,
                    run);
  if (conversion.recipe.is_exact()) warn_of_gaps(conversion.input, run.host.notes);
  if (needs == WM_NEEDS_RECORDS) warn_of_plain_files(conversion.input, run.host.notes);
  warn_of_idle_globs(request.tensors, conversion.input, run.host);
  if (request.salvage) keep_intact_files(conversion, run);
  if (needs != WM_NEEDS_RECORDS) {
    if (request.part && request.part->count > 1) drop_links_to_folders(conversion.input.catalog);
    return conversion;
  }
  if (request.preserve) {
    take_traits(conversion.input, run.host.notes);
  } else {
    note_links(conversion.input, run.host.notes);
  }
  if (joins_family(conversion, request, run)) {
    join_family(conversion, request, !base.empty(), run);
  } else {
    conversion.bases.model = named_base(conversion.input, base, run);
  }
  return conversion;
}

void write_to(const WriteJob& job, const std::string& path, const ConvertRequest& request, Run& run,
              ConvertResult& result) {
  OutputRules rules{request.force, request.part.has_value(), job.input.protected_files(),
                    [&run] { run.report(); }, job.input.catalog.total_bytes()};
  if (job.bases.model != nullptr) {
    for (const SourceSet* files : job.bases.model->input().protected_files()) {
      rules.inputs.push_back(files);
    }
  }
  const wm_writer& writer = job.recipe.writer_table();
  const Place place = run.host.storages[path];
  WriteJob guarded = job;
  const std::vector<Place> replaced =
      request.force ? files_in_the_way(job, place) : std::vector<Place>();
  if (!replaced.empty() && job.bases.model != nullptr && writer.needs == WM_NEEDS_RECORDS) {
    const auto doubt = doubt_of_mounts(job.bases.model->input());
    if (doubt) fail(WM_USAGE, "--force: ", *doubt);
  }
  check_replacing(replaced, false, run);
  std::vector<HeldLock> locks;
  guarded.before_commit = [&] { locks = check_replacing(replaced, true, run); };
  const Shape shape = writer.writes_folder != 0 ? Shape::kFolder : Shape::kFile;
  const std::unique_ptr<Output> output =
      shape == Shape::kFolder && (writer.flags & WM_WRITER_ONE_MODEL) != 0
          ? create_sole_model(place, rules)
          : place.create(shape, rules);
  Written written = write_output(guarded, *output, run);
  result.tensors += written.tensors;
  result.omitted = std::move(written.omitted);
  result.output_bytes += output->size();
  result.outputs.push_back(path);
}

ConvertResult convert(const ConvertRequest& request, const Options& options) {
  if (request.output.empty()) fail(WM_USAGE, "there is no output");
  const Stopwatch watch;
  Host host(options);
  Run run(host, options);
  return run.perform([&] {
    Conversion conversion = prepare(request, options.base, run);
    if (request.remove_sources) check_removal(conversion, request, run);
    ConvertResult result;
    result.recipe = conversion.recipe.name;
    result.lost = conversion.lost;
    result.exact = conversion.recipe.is_exact();
    const bool packs = conversion.recipe.writer_table().needs == WM_NEEDS_RECORDS;
    if (packs && (request.part || request.volume_size != 0)) {
      write_volumes(conversion, request, run, result);
    } else if (!conversion.input.origins.empty() || conversion.lost.empty()) {
      const WriteJob job{.recipe = conversion.recipe,
                         .input = conversion.input,
                         .bases = conversion.bases.view(),
                         .wanted = {request.tensors, request.exclude}};
      write_to(job, request.output, request, run, result);
      result.input_bytes = conversion.input.stored_bytes();
      result.files = conversion.input.catalog.file_count();
    }
    announce_files(conversion.input, options);
    conversion.family_lock.reset();
    if (request.remove_sources)
      remove_sources(conversion.input, request, result.outputs, options, run);
    result.seconds = watch.seconds();
    return result;
  });
}

}  // namespace weightmill
