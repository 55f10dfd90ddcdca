#include "input/describe.hpp"

#include <algorithm>
#include <unordered_map>

#include "catalog/catalog_call.hpp"
#include "input/source_call.hpp"

namespace weightmill {
namespace {

class Describer {
 public:
  Describer(Input& input, std::vector<u64> files, const DescribeRules& rules, Run& run)
      : input_(input), files_(std::move(files)), rules_(rules), run_(run), workspace_(run.host) {}

  Describer(const Describer&) = delete;
  Describer& operator=(const Describer&) = delete;
  ~Describer() {
    for (const auto& [reader, state] : link_states_) {
      if (state != nullptr && reader->end_links != nullptr) reader->end_links(state);
    }
  }

  void run() {
    for (const u64 file : files_) describe(file);
    // Linking may fetch more files, which are linked in their turn.
    for (std::size_t next = 0; next < files_.size(); ++next) link(files_[next]);
  }

 private:
  class ReaderCall : public CatalogCall {
   public:
    ReaderCall(Describer& describer, const Plugin& plugin, u64 file)
        : CatalogCall(plugin, nullptr, describer.workspace_->coder.scratch(),
                      describer.run_.host.notes, describer.input_.catalog),
          describer_(describer),
          input_(describer.input_),
          reader_(*plugin.reader),
          file_(file),
          source_(source_table<ReaderCall>(input_.catalog.files[file].path,
                                           input_.catalog.files[file].size)) {}

    bool describe() {
      const wm_description table{sizeof(wm_description), add_tensor, add_attribute};
      return finish(reader_.describe(this, &source_, &table));
    }
    void link() {
      const wm_linking table{sizeof(wm_linking), file_, catalog_table(), find, set_aside};
      finish(reader_.link(this, &describer_.link_states_[&reader_], &source_, &table));
    }
    void read_source(u64 offset, Buffer into) {
      require_within(offset, into.size(), source_.size);
      input_.read(file_, offset, into, *describer_.workspace_);
    }

   private:
    static wm_status add_tensor(wm_call* call, const wm_tensor* raw) {
      return serve<ReaderCall>(call, [&](ReaderCall& self) {
        wm::Tensor tensor = wm::from_abi(from_plugin(raw));
        tensor.file = self.file_;
        self.input_.catalog.add_tensor(tensor);
      });
    }
    static wm_status add_attribute(wm_call* call, const wm_attribute* raw) {
      return serve<ReaderCall>(call, [&](ReaderCall& self) {
        wm::Attribute attribute = wm::from_abi(from_plugin(raw));
        attribute.file = self.file_;
        self.input_.catalog.add_attribute(attribute);
      });
    }
    static wm_status find(wm_call* call, wm_text name, u64* index) {
      return serve<ReaderCall>(call, [&](ReaderCall& self) {
        *index = self.describer_.find(self.file_, std::string(wm::from_abi(name)));
        self.recount();
      });
    }
    static wm_status set_aside(wm_call* call, u64 tensor) {
      return serve<ReaderCall>(call, [&](ReaderCall& self) {
        auto& tensors = self.input_.catalog.tensors;
        tensors[checked_index(tensor, tensors.size())].set_aside = true;
      });
    }

    Describer& describer_;
    Input& input_;
    const wm_reader& reader_;
    u64 file_;
    wm_source source_;
  };

  /// The highest bid first.
  std::vector<const Plugin*> bidders(u64 file) {
    const FileEntry& entry = input_.catalog.files[file];
    std::vector<std::uint8_t> head(std::min(entry.size, kHeadBytes));
    input_.read(file, 0, head, *workspace_);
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

  void describe(u64 file) {
    Catalog& catalog = input_.catalog;
    if (catalog.files[file].flags == WM_FILE_FOLDER) return;
    run_.report();
    const std::size_t tensors = catalog.tensors.size();
    const std::size_t attributes = catalog.attributes.size();
    const auto forget = [&] {
      catalog.tensors.resize(tensors);
      catalog.attributes.resize(attributes);
    };
    const bool is_whole = survives(file, [&] {
      for (const Plugin* plugin : bidders(file)) {
        if (ReaderCall(*this, *plugin, file).describe()) {
          catalog.files[file].reader = plugin->name;
          return;
        }
        forget();
      }
    });
    if (!is_whole) forget();
  }

  void link(u64 file) {
    const Plugin* plugin =
        run_.host.registry.find(input_.catalog.files[file].reader, Role::kReader);
    if (plugin == nullptr || plugin->reader->link == nullptr) return;
    survives(file, [&] { ReaderCall(*this, *plugin, file).link(); });
  }

  /// False if `body` found damage that the rules tolerate.
  bool survives(u64 file, const std::function<void()>& body) {
    try {
      at([&] { return input_.show(file); }, body);
      return true;
    } catch (const Error& error) {
      if (error.status() != WM_DAMAGED || !rules_.tolerates(file)) throw;
      run_.host.notes.tolerate(error.what());
      return false;
    }
  }

  u64 find(u64 file, const std::string& name) {
    std::string path = input_.catalog.files[file].path;
    path.resize(path.rfind('/') + 1);
    path += name.starts_with("./") ? name.substr(2) : name;
    try {
      check_relative_path(path);
    } catch (const Error&) {
      return WM_FILE_MISSING;
    }
    for (u64 next = by_path_.size(); next < input_.catalog.files.size(); ++next) {
      by_path_.emplace(input_.catalog.files[next].path, next);
    }
    if (const auto found = by_path_.find(path); found != by_path_.end()) return found->second;

    const u64 index = rules_.fetch(file, name, path);
    if (index < input_.catalog.files.size()) {
      describe(index);
      files_.push_back(index);
    }
    return index;
  }

  Input& input_;
  std::vector<u64> files_;
  const DescribeRules& rules_;
  Run& run_;
  Host::Lease workspace_;
  std::unordered_map<std::string_view, u64> by_path_;
  std::map<const wm_reader*, void*> link_states_;
};

}  // namespace

void describe_files(Input& input, std::vector<u64> files, const DescribeRules& rules, Run& run) {
  Describer(input, std::move(files), rules, run).run();
}

}  // namespace weightmill
