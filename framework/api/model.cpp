#include "api/files.hpp"
#include "model/base_model.hpp"
#include "model/choice/omissions.hpp"
#include "model/feed/file_feed.hpp"
#include "model/open/open.hpp"
#include "program/coder_stage.hpp"
#include "program/recipe.hpp"

namespace weightmill {
namespace {

struct OpenedModel {
  explicit OpenedModel(Options given) : options(std::move(given)), host(options) {}

  /// In an archive without chunk checksums, only the digest of a whole file shows damage. So such
  /// a file is hashed before its first read.
  void vouch_for(const std::set<u64>& files, Run& run) {
    std::vector<bool> doubted;
    for (const u64 file : files) {
      if (is_vouched_for[file] || !input.origins[file].relies_on_digests()) continue;
      doubted.resize(input.origins.size());
      doubted[file] = true;
    }
    check_digests(input, std::move(doubted), 0, run);
    for (const u64 file : files) is_vouched_for[file] = true;
  }

  /// Runs `body`, which reads these files, between the checks that its bytes are the right ones.
  void reading(const std::set<u64>& files, const std::function<void(Run&)>& body) {
    Run run(host, options);
    const WhileWaiting waiting([&run] { run.report(); });
    vouch_for(files, run);
    body(run);
    for (const u64 file : files) input.require_unchanged(file);
  }

  Options options;
  Host host;
  Input input;
  std::map<std::string_view, u64> by_path;
  std::vector<Omitted> omitted;
  std::vector<std::atomic<bool>> is_vouched_for;  // Without a lock, which a fork could leave held.
};

/// A piece of a Model::Read that one task takes.
struct ReadPiece {
  Range holds;
  std::uint8_t* into;
};

void cut_read(const Model::Read& read, const TensorSet& tensors, std::vector<ReadPiece>& pieces) {
  const TensorEntry& tensor = tensors[read.tensor];
  if (read.offset > tensor.size() || read.into.size() > tensor.size() - read.offset) {
    fail(WM_USAGE, "the read goes past the ", tensor.size(), " bytes of ", quote(tensor.name));
  }
  u64 offset = read.offset;
  u64 part = 0;
  for (Buffer rest = read.into; !rest.empty();) {
    while (offset >= tensor.parts[part].size) offset -= tensor.parts[part++].size;
    const u64 size = std::min<u64>(rest.size(), tensors.run_length(read.tensor, part, offset));
    pieces.push_back({{read.tensor, part, offset, size}, rest.data()});
    offset += size;
    rest = rest.subspan(size);
  }
}

}  // namespace

struct Model::State {
  State(std::shared_ptr<OpenedModel> model, std::vector<Settings> views)
      : opened(std::move(model)),
        tensors(opened->input, std::move(views), opened->host,
                [this](const TensorEntry& tensor, const Error& error) {
                  const std::string& file = opened->input.catalog.files[tensor.file].path;
                  refusals.emplace(tensor.name, Omitted{tensor.name, file, error.what()});
                }) {}

  [[nodiscard]] u64 checked(std::size_t index) const {
    if (index >= tensors.size())
      fail(WM_USAGE, "there is no tensor ", index, " of ", tensors.size());
    return index;
  }

  std::shared_ptr<OpenedModel> opened;
  std::map<std::string, Omitted, std::less<>> refusals;
  TensorSet tensors;
};

Model Model::open(const std::vector<std::string>& inputs, const Options& options) {
  return open(inputs, options, {});
}

Model Model::open(const std::vector<std::string>& inputs, const Options& options,
                  const ModelChoice& choice) {
  const auto opened = std::make_shared<OpenedModel>(options);
  Run run(opened->host, opened->options);
  return run.perform([&] {
    opened->input = open_input({.paths = inputs,
                                .purpose = Purpose::kInspect,
                                .on_damage = taking_damage_if(choice.allow_damaged),
                                .filter = {choice.exclude},
                                .base = options.base,
                                .model = choice.model},
                               run);
    opened->is_vouched_for = std::vector<std::atomic<bool>>(opened->input.origins.size());
    for (u64 file = 0; const FileEntry& entry : opened->input.catalog.files) {
      opened->by_path.emplace(entry.path, file++);
    }
    opened->omitted =
        report(omissions_of(opened->input, {}), opened->input.catalog, opened->host.notes);
    return Model(std::make_shared<State>(opened, std::vector<Settings>()));
  });
}

Model Model::through(const std::string& recipe, const std::vector<std::string>& settings) const {
  const Registry& registry = state_->opened->host.registry;
  Recipe loaded = load_recipe(recipe, state_->opened->host);
  for (const std::string& setting : settings) apply_setting(loaded, setting, registry);
  return Model(std::make_shared<State>(state_->opened, std::move(loaded.views)));
}

std::vector<ArchiveInfo> Model::archives() const {
  std::vector<ArchiveInfo> archives;
  for (const auto& archive : state_->opened->input.archives) {
    ArchiveInfo& info = archives.emplace_back(
        ArchiveInfo{archive->name(), archive->reader().name, archive->size()});
    if (const auto& volume = archive->layout().volume)
      info.volume = {volume->index, volume->fingerprints.size()};
    for (const auto& [name, wire_version] : archive->needs().steps) {
      const Plugin* plugin = state_->opened->host.registry.find(name, Role::kStep);
      info.plugins.push_back(
          {name, wire_version, plugin && wire_version <= plugin->step->wire_version});
    }
    for (const std::string& name : archive->needs().base_readers) {
      const Plugin* plugin = state_->opened->host.registry.find(name, Role::kReader);
      info.plugins.push_back({name, 0, plugin != nullptr});
    }
    for (const FileEntry& file : archive->needs().base_files) info.base.push_back(info_of(file));
    for (const FamilyBase& base : archive->layout().bases) {
      if (!info.base.empty()) info.family.push_back(base.name);
    }
    info.missing_base = archive->missing_base();
  }
  return archives;
}

std::vector<FileInfo> Model::files() const { return files_of(state_->opened->input); }

std::vector<AttributeInfo> Model::attributes() const {
  const Catalog& catalog = state_->opened->input.catalog;
  std::vector<AttributeInfo> attributes;
  for (const AttributeEntry& entry : catalog.attributes) {
    attributes.push_back({catalog.files[entry.file].path, entry.key, entry.value});
  }
  return attributes;
}

std::vector<Omitted> Model::omitted() const {
  std::vector<Omitted> rows = state_->opened->omitted;
  for (const auto& refusal : state_->refusals) rows.push_back(refusal.second);
  return rows;
}

std::size_t Model::tensor_count() const { return state_->tensors.size(); }

TensorInfo Model::tensor(std::size_t index) const {
  const TensorEntry& entry = state_->tensors[state_->checked(index)];
  TensorInfo info{entry.name,
                  entry.type.name,
                  entry.label,
                  entry.type.block_bytes,
                  entry.type.block_items,
                  {entry.shape.begin(), entry.shape.end()},
                  (entry.flags & WM_TENSOR_INNERMOST_FIRST) != 0,
                  state_->opened->input.catalog.files[entry.file].path};
  for (const wm::Part& part : entry.parts)
    info.parts.push_back({part.name, part.type.name, part.offset, part.size});
  info.size = entry.size();
  return info;
}

std::optional<std::size_t> Model::find(std::string_view name) const {
  const auto refusal = state_->refusals.find(name);
  if (refusal != state_->refusals.end()) damaged(refusal->second.cause);
  return state_->tensors.find(name);
}

void Model::read(std::span<const Read> reads) const {
  const TensorSet& tensors = state_->tensors;
  std::vector<ReadPiece> pieces;
  std::set<u64> files;
  u64 total = 0;
  for (const Read& read : reads) {
    tensors.add_files_of(state_->checked(read.tensor), files);
    cut_read(read, tensors, pieces);
    total += read.into.size();
  }
  state_->opened->reading(files, [&](Run& run) {
    std::vector<Range> ranges(pieces.size());
    std::ranges::transform(pieces, ranges.begin(), &ReadPiece::holds);
    tensors.expect(ranges);
    run.begin("reading", total);
    for_each_index(run, pieces.size(), tensors.read_memory(), [&](u64 index, Workspace& workspace) {
      const Range& holds = pieces[index].holds;
      tensors.read(holds.index, holds.part, holds.offset, {pieces[index].into, holds.size},
                   workspace);
      run.advance(holds.size);
    });
  });
}

void Model::read_file(std::string_view path, u64 offset, Buffer into) const {
  const Input& input = state_->opened->input;
  const auto found = state_->opened->by_path.find(path);
  if (found == state_->opened->by_path.end()) fail(WM_USAGE, "there is no file ", quote(path));
  const u64 file = found->second;
  const u64 size = input.catalog.files[file].size;
  if (offset > size || into.size() > size - offset) {
    fail(WM_USAGE, "the read goes past the ", size, " bytes of ", quote(path));
  }
  std::vector<u64> cuts{0};
  while (cuts.back() < into.size()) {
    cuts.push_back(
        std::min<u64>(into.size(), cuts.back() + input.run_length(file, offset + cuts.back())));
  }
  state_->opened->reading({file}, [&](Run& run) {
    ReadHints hints(input);
    hints.add(file, offset, into.size());
    hints.give();
    run.begin("reading", into.size());
    for_each_index(run, cuts.size() - 1, input.read_memory(), [&](u64 index, Workspace& workspace) {
      const Buffer piece = into.subspan(cuts[index], cuts[index + 1] - cuts[index]);
      input.read(file, offset + cuts[index], piece, workspace);
      run.advance(piece.size());
    });
  });
}

std::vector<std::uint8_t> Model::read(std::string_view name) const {
  const std::optional<std::size_t> index = find(name);
  if (!index) fail(WM_USAGE, "there is no tensor ", quote(name));
  std::vector<std::uint8_t> bytes(state_->tensors[*index].size());
  const Read whole{*index, 0, bytes};
  read({&whole, 1});
  return bytes;
}

std::vector<std::string> Model::sha256(std::span<const std::size_t> tensors) const {
  std::vector<u64> indices;
  std::set<u64> files;
  for (const std::size_t index : tensors) {
    indices.push_back(state_->checked(index));
    state_->tensors.add_files_of(index, files);
  }
  Names digests;
  state_->opened->reading(files, [&](Run& run) {
    for (const Digest& digest : state_->tensors.digests(indices, run))
      digests.push_back(hex(digest));
  });
  return digests;
}

}  // namespace weightmill
