#include "model/open/describe.hpp"

#include <algorithm>
#include <unordered_map>

#include "catalog/catalog_call.hpp"
#include "loader/source_call.hpp"

namespace weightmill {
namespace {

/// See Verdict. It is never 0.
std::uint32_t hash_of_judges(std::vector<const Plugin*> readers) {
  std::ranges::sort(readers, {}, &Plugin::name);
  wm::Builder list;
  for (const Plugin* plugin : readers) list.sized(plugin->name).varint(plugin->reader->revision);
  return static_cast<std::uint32_t>(xxh3(list.bytes())) | 1U;
}

std::uint32_t hash_of_all_readers(const Registry& registry, bool only_bundled) {
  std::vector<const Plugin*> readers;
  for (const Plugin& plugin : registry.all()) {
    if (plugin.reader && (plugin.bundled || !only_bundled)) readers.push_back(&plugin);
  }
  return hash_of_judges(std::move(readers));
}

/// How much a catalog held before a reader was asked.
struct CatalogMark {
  explicit CatalogMark(const Catalog& catalog)
      : tensors(catalog.tensors.size()),
        attributes(catalog.attributes.size()),
        omissions(catalog.omissions.size()) {}

  void roll_back(Catalog& catalog) const {
    catalog.tensors.resize(tensors);
    catalog.attributes.resize(attributes);
    catalog.omissions.resize(omissions);
  }

  u64 tensors;
  u64 attributes;
  u64 omissions;
};

class Describer {
 public:
  Describer(Input& input, Stored stored, const Fetch& fetch, Run& run)
      : input_(input),
        catalog_(input.catalog),
        stored_(stored),
        fetch_(fetch),
        run_(run),
        workspace_(run.host) {}

  Describer(const Describer&) = delete;
  Describer& operator=(const Describer&) = delete;
  ~Describer() {
    for (const auto& [reader, state] : link_states_) {
      if (state != nullptr && reader->end_links != nullptr) reader->end_links(state);
    }
  }

  Findings run() {
    const u64 tensors = catalog_.tensors.size();
    const u64 attributes = catalog_.attributes.size();
    std::vector<bool> fresh = files_to_describe();
    if (stored_ == Stored::kRelinked) forget_standings();
    for (u64 file = 0; file < fresh.size(); ++file) {
      if (stored_ != Stored::kTrusted && verdict_holds(file)) repeat_verdict(file);
      if (fresh[file]) fresh[file] = describe(file) && !catalog_.files[file].reader.empty();
      if (!is_stored(file) || stored_ == Stored::kRelinked) to_link_.push_back(file);
    }
    catalog_.forget_earlier(fresh, tensors, attributes);
    for (TensorEntry& tensor : catalog_.tensors) {
      if (!catalog_.files[tensor.file].reader.empty()) continue;
      linked_before_.emplace(std::tuple(tensor.file, tensor.parts[0].offset, tensor.name), &tensor);
    }
    // Linking may fetch more files, which are linked in their turn.
    for (std::size_t next = 0; next < to_link_.size(); ++next) link(to_link_[next]);
    return std::move(findings_);
  }

  void hear_rivals(u64 file);

 private:
  class ReaderCall;

  [[nodiscard]] bool is_stored(u64 file) const { return input_.origins[file].is_described(); }
  [[nodiscard]] const Plugin* reader_of(u64 file) const {
    return run_.host.registry.find(catalog_.files[file].reader, Role::kReader);
  }
  [[nodiscard]] std::vector<bool> files_to_describe() const;
  [[nodiscard]] bool verdict_holds(u64 file) const;
  void forget_standings();
  void repeat_verdict(u64 file);
  void keep_verdict(u64 file, u64 first_omission);
  std::vector<const Plugin*> bidders(u64 file);
  bool describe(u64 file);
  void try_readers(u64 file);
  void link(u64 file);
  void add_tensor(const wm::Tensor& tensor);
  void read(u64 file, u64 offset, Buffer into);
  u64 find(u64 file, const std::string& name);

  Input& input_;
  Catalog& catalog_;
  Stored stored_;
  const Fetch& fetch_;
  Run& run_;
  Host::Lease workspace_;
  std::uint32_t installed_readers_ = hash_of_all_readers(run_.host.registry, false);
  /// Another plugin that happens to be installed must not change an archive's bytes.
  std::uint32_t bundled_readers_ = hash_of_all_readers(run_.host.registry, true);
  Findings findings_;
  std::vector<u64> to_link_;
  /// The stored tensors that lie in the files of no reader, by file, offset and name.
  std::map<std::tuple<u64, u64, std::string>, TensorEntry*> linked_before_;
  std::exception_ptr unread_;  // Why the bytes could not be had, which is no fault of theirs.
  std::unordered_map<std::string_view, u64> by_path_;
  std::map<const wm_reader*, void*> link_states_;
};

class Describer::ReaderCall : public CatalogCall {
 public:
  ReaderCall(Describer& describer, const Plugin& plugin, u64 file)
      : CatalogCall(plugin, nullptr, describer.workspace_->coder.scratch(),
                    describer.run_.host.notes, describer.catalog_),
        describer_(describer),
        catalog_(describer.catalog_),
        reader_(*plugin.reader),
        file_(file),
        source_(source_table<ReaderCall>(catalog_.files[file].path, catalog_.files[file].size)) {
    show_bytes([&describer](u64 other, u64 at, Buffer into) { describer.read(other, at, into); });
  }

  bool describe() {
    const wm_description table{sizeof(wm_description), add_own_tensor, add_attribute, omit};
    return finish(reader_.describe(this, &source_, &table));
  }
  void link() {
    const wm_linking table{sizeof(wm_linking), file_,      catalog_table(), find,
                           set_aside,          add_tensor, add_tiled,       omit};
    finish(reader_.link(this, &describer_.link_states_[&reader_], &source_, &table));
  }
  void read_source(u64 offset, Buffer into) {
    require_within(offset, into.size(), source_.size);
    describer_.read(file_, offset, into);
  }

 private:
  static wm::Tensor in_file(const wm_tensor* raw, u64 file) {
    wm::Tensor tensor = wm::from_abi(from_plugin(raw));
    tensor.file = file;
    return tensor;
  }

  static wm_status add_own_tensor(wm_call* call, const wm_tensor* raw) {
    return add_tensor(call, static_cast<ReaderCall*>(call)->file_, raw);
  }
  static wm_status add_tensor(wm_call* call, u64 file, const wm_tensor* raw) {
    return serve<ReaderCall>(call, [&](ReaderCall& self) {
      self.describer_.add_tensor(in_file(raw, checked_index(file, self.catalog_.files.size())));
      self.recount();
    });
  }
  static wm_status add_tiled(wm_call* call, const wm_tensor* raw, const wm_tile* given, u64 count) {
    return serve<ReaderCall>(call, [&](ReaderCall& self) {
      const wm::Tensor tensor = in_file(raw, self.file_);
      std::vector<TiledEntry::Tile> tiles;
      for (const wm_tile& tile : std::span(given, count)) {
        tiles.push_back({tile.tensor, {tile.start, tile.start + tensor.shape.size()}});
      }
      self.catalog_.add_tiled(tensor, std::move(tiles));
    });
  }
  static wm_status add_attribute(wm_call* call, const wm_attribute* raw) {
    return serve<ReaderCall>(call, [&](ReaderCall& self) {
      wm::Attribute attribute = wm::from_abi(from_plugin(raw));
      attribute.file = self.file_;
      self.catalog_.add_attribute(attribute);
    });
  }
  static wm_status omit(wm_call* call, wm_text tensor, const char* cause) {
    return serve<ReaderCall>(call, [&](ReaderCall& self) {
      self.catalog_.add_omission({self.file_, std::string(wm::from_abi(tensor)),
                                  printable(cause != nullptr ? cause : "")});
    });
  }
  static wm_status find(wm_call* call, wm_text name, u64* index) {
    return serve<ReaderCall>(call, [&](ReaderCall& self) {
      *index = self.describer_.find(self.file_, std::string(wm::from_abi(name)));
      if (*index < WM_FILE_NOT_WANTED) {
        self.describer_.findings_.members[self.file_].push_back(*index);
      }
      self.recount();
    });
  }
  static wm_status set_aside(wm_call* call, u64 tensor) {
    return serve<ReaderCall>(call, [&](ReaderCall& self) {
      auto& tensors = self.catalog_.tensors;
      Standing& standing = tensors[checked_index(tensor, tensors.size())].standing;
      standing = std::max(standing, Standing::kAside);
    });
  }

  Describer& describer_;
  Catalog& catalog_;
  const wm_reader& reader_;
  u64 file_;
  wm_source source_;
};

// A file that a reader took is that reader's to judge. Any other concerns them all.
bool Describer::verdict_holds(u64 file) const {
  const FileEntry& entry = catalog_.files[file];
  if (!is_stored(file)) return false;
  if (entry.reader.empty()) return entry.verdict.judges == installed_readers_;
  const Plugin* plugin = reader_of(file);
  return plugin != nullptr && entry.verdict.judges == hash_of_judges({plugin});
}

// Only a reader hides a tensor, so one that is not asked again has the last word.
void Describer::forget_standings() {
  for (TensorEntry& tensor : catalog_.tensors) {
    if (tensor.standing == Standing::kHidden && verdict_holds(tensor.file)) continue;
    tensor.standing = Standing::kPlain;
  }
}

void Describer::repeat_verdict(u64 file) {
  for (const auto& [tensor, cause] : catalog_.files[file].verdict.omitted) {
    catalog_.add_omission({file, tensor, printable(cause)});
  }
}

void Describer::keep_verdict(u64 file, u64 first_omission) {
  Verdict& verdict = catalog_.files[file].verdict;
  const Plugin* plugin = reader_of(file);
  verdict = {plugin != nullptr ? hash_of_judges({plugin}) : bundled_readers_};
  for (u64 next = first_omission; next < catalog_.omissions.size(); ++next) {
    verdict.omitted.push_back({catalog_.omissions[next].tensor, catalog_.omissions[next].cause});
  }
}

// Without a verdict, a file counts as described by the first revision of its reader.
std::vector<bool> Describer::files_to_describe() const {
  std::vector<bool> marked;
  for (u64 file = 0; file < catalog_.files.size(); ++file) {
    const Plugin* plugin = reader_of(file);
    const bool may_say_more =
        catalog_.files[file].reader.empty() || (plugin && plugin->reader->revision != 0);
    const bool is_stale = may_say_more && !verdict_holds(file);
    marked.push_back(catalog_.files[file].flags != WM_FILE_FOLDER &&
                     (!is_stored(file) || (is_stale && stored_ != Stored::kTrusted)));
  }
  if (stored_ == Stored::kRelinked) return marked;
  // Without a new link, nothing could say again what the old one did.
  for (const TensorEntry& tensor : catalog_.tensors) {
    if (tensor.standing == Standing::kAside || catalog_.files[tensor.file].reader.empty()) {
      marked[tensor.file] = false;
    }
  }
  return marked;
}

void Describer::read(u64 file, u64 offset, Buffer into) {
  try {
    input_.read(file, offset, into, *workspace_);
  } catch (const Error&) {
    unread_ = std::current_exception();
    throw;
  }
}

/// The highest bid first.
std::vector<const Plugin*> Describer::bidders(u64 file) {
  const FileEntry& entry = catalog_.files[file];
  std::vector<std::uint8_t> head(std::min(entry.size, kHeadBytes));
  read(file, 0, head);
  std::multimap<std::uint32_t, const Plugin*, std::greater<>> bids;
  for (const Plugin& plugin : run_.host.registry.all()) {
    if (!plugin.reader) continue;
    const auto bid = plugin.reader->bid(wm::to_abi(entry.path), wm::to_abi(Bytes(head)));
    if (bid != 0) bids.emplace(bid, &plugin);
  }
  std::vector<const Plugin*> plugins;
  for (const auto& bid : bids) plugins.push_back(bid.second);
  return plugins;
}

// Of the readers that decline, the highest bidder that has a cause to give is heard. A verdict
// holds neither notes nor damage, so a file with those gets none.
void Describer::try_readers(u64 file) {
  const CatalogMark before(catalog_);
  std::optional<Omission> declined;
  bool has_warned = false;
  catalog_.files[file].verdict = {};
  for (const Plugin* plugin : bidders(file)) {
    ReaderCall call(*this, *plugin, file);
    const bool is_taken = call.describe();
    has_warned = has_warned || call.has_noted();
    if (is_taken) {
      catalog_.files[file].reader = plugin->name;
      if (!plugin->bundled) input_.provenance->unbundled_readers.insert(plugin->name);
      if (!has_warned) keep_verdict(file, before.omissions);
      return;
    }
    if (!declined && catalog_.omissions.size() > before.omissions) {
      declined = Omission{file, "", catalog_.omissions.back().cause};
    }
    before.roll_back(catalog_);
  }
  catalog_.files[file].reader.clear();
  if (declined) catalog_.add_omission(std::move(*declined));
  if (!has_warned) keep_verdict(file, before.omissions);
}

// Bundled readers never outbid one another for a file that two of them would take.
void Describer::hear_rivals(u64 file) {
  const FileEntry& entry = catalog_.files[file];
  const Plugin* winner = reader_of(file);
  const bool is_usual = entry.reader.empty() || (winner != nullptr && winner->bundled);
  if (entry.flags == WM_FILE_FOLDER || (is_usual && installed_readers_ == bundled_readers_)) return;
  const auto succeeds = [](const auto& attempt) {
    try {
      return attempt();
    } catch (const Error& error) {
      if (error.status() == WM_CANCELLED) throw;
      return false;
    }
  };
  std::vector<const Plugin*> rivals;
  if (!succeeds([&] { return !(rivals = bidders(file)).empty(); })) return;
  for (const Plugin* rival : rivals) {
    if (rival == winner || (is_usual && rival->bundled)) continue;
    CatalogMark kept(catalog_);
    if (succeeds([&] { return ReaderCall(*this, *rival, file).describe(); })) {
      if (!rival->bundled) input_.provenance->unbundled_readers.insert(rival->name);
      while (kept.tensors < catalog_.tensors.size()) {
        catalog_.tensors[kept.tensors++].standing = Standing::kHidden;
      }
    }
    kept.roll_back(catalog_);
  }
}

/// False if what an archive says of the file must stand.
bool Describer::describe(u64 file) {
  run_.report();
  const CatalogMark before(catalog_);
  try {
    unread_ = nullptr;
    try_readers(file);
    return true;
  } catch (const Error& error) {
    if (error.status() == WM_CANCELLED) throw;
    before.roll_back(catalog_);
    if (is_stored(file) && (unread_ || !catalog_.files[file].reader.empty())) {
      run_.host.notes.add(cat("warning: ", input_.show(file), " may have weights that the archive ",
                              "does not list, and cannot be searched for them: ", error.what()));
      return false;
    }
    if (error.status() != WM_DAMAGED) fail(error.status(), input_.show(file), ": ", error.what());
    findings_.damage.push_back({file, error.what()});
    return true;
  }
}

void Describer::link(u64 file) {
  const Plugin* plugin = reader_of(file);
  if (plugin == nullptr || plugin->reader->link == nullptr) return;
  try {
    unread_ = nullptr;
    ReaderCall(*this, *plugin, file).link();
  } catch (const Error& error) {
    // Without the bytes of an index, any choice of the model could be wrong.
    if (error.status() == WM_CANCELLED || (unread_ && is_stored(file))) throw;
    if (error.status() != WM_DAMAGED) fail(error.status(), input_.show(file), ": ", error.what());
    findings_.damage.push_back({file, error.what()});
  }
}

void Describer::add_tensor(const wm::Tensor& tensor) {
  if (!linked_before_.empty() && !tensor.parts.empty()) {
    const auto stored =
        linked_before_.extract({tensor.file, tensor.parts[0].offset, std::string(tensor.name)});
    if (stored && (tensor.flags & WM_TENSOR_HIDDEN) != 0)
      stored.mapped()->standing = Standing::kHidden;
    if (stored) return;
  }
  catalog_.add_tensor(tensor);
  // A link adds it again each time, and only describing the file anew forgets the last.
  if (FileEntry& file = catalog_.files[tensor.file]; !file.reader.empty()) file.verdict = {};
}

u64 Describer::find(u64 file, const std::string& name) {
  std::string path = catalog_.files[file].path;
  path.resize(path.rfind('/') + 1);
  path += name.starts_with("./") ? name.substr(2) : name;
  try {
    check_relative_path(path);
  } catch (const Error&) {
    return WM_FILE_MISSING;
  }
  for (u64 next = by_path_.size(); next < catalog_.files.size(); ++next) {
    by_path_.emplace(catalog_.files[next].path, next);
  }
  if (const auto found = by_path_.find(path); found != by_path_.end()) return found->second;

  const u64 index = fetch_(file, name, path);
  if (index < catalog_.files.size()) {
    describe(index);
    to_link_.push_back(index);
  }
  return index;
}

class CheckCall : public PluginCall {
 public:
  CheckCall(const Plugin& plugin, const Input& input, u64 file, Workspace& workspace, Run& run)
      : PluginCall(plugin, nullptr, workspace.coder.scratch(), run.host.notes),
        input_(input),
        file_(file),
        workspace_(workspace),
        run_(run) {}

  void read_source(u64 offset, Buffer into) {
    require_within(offset, into.size(), input_.catalog.files[file_].size);
    input_.read(file_, offset, into, workspace_);
    run_.advance(into.size());
    run_.poll();
  }

 private:
  const Input& input_;
  u64 file_;
  Workspace& workspace_;
  Run& run_;
};

}  // namespace

Findings describe_files(Input& input, Stored stored, const Fetch& fetch, Run& run) {
  return Describer(input, stored, fetch, run).run();
}

void add_rival_names(Input& input, Run& run) {
  const Fetch no_fetch;
  Describer describer(input, Stored::kTrusted, no_fetch, run);
  for (u64 file = 0; file < input.origins.size(); ++file) describer.hear_rivals(file);
}

void check_file(const Input& input, u64 file, Workspace& workspace, Run& run) {
  const FileEntry& entry = input.catalog.files[file];
  const Plugin* plugin = run.host.registry.find(entry.reader, Role::kReader);
  if (plugin == nullptr || plugin->reader->check == nullptr) return;
  CheckCall call(*plugin, input, file, workspace, run);
  const wm_source source = source_table<CheckCall>(entry.path, entry.size);
  at([&] { return input.show(file); }, [&] { call.finish(plugin->reader->check(&call, &source)); });
}

}  // namespace weightmill
