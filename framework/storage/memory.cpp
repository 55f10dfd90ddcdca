// The storage behind MemoryFiles.
#include <algorithm>
#include <mutex>

#include "base/limits.hpp"
#include "base/paths.hpp"
#include "storage/storages.hpp"

namespace weightmill {
namespace {

using OwnedBytes = std::vector<std::uint8_t>;

/// It never changes: a name that is written again gets a new one.
class MemorySource : public Source {
 public:
  explicit MemorySource(std::string name, std::uint32_t its_flags = 0)
      : Source(std::move(name)), flags(its_flags) {}

  [[nodiscard]] virtual Bytes bytes() const = 0;
  [[nodiscard]] std::string location() const override { return name(); }

  const std::uint32_t flags;
};

class WholeSource final : public MemorySource {
 public:
  WholeSource(std::string name, Bytes lent) : MemorySource(std::move(name)), bytes_(lent) {}
  WholeSource(std::string name, OwnedBytes owned, std::uint32_t its_flags)
      : MemorySource(std::move(name), its_flags), owned_(std::move(owned)), bytes_(owned_) {}

  [[nodiscard]] Bytes bytes() const override { return bytes_; }
  [[nodiscard]] u64 size() const override { return bytes_.size(); }
  void read(u64 offset, Buffer into) const override {
    require_within(offset, into.size(), size());
    wm::copy(bytes_.subspan(offset, into.size()), into);
  }

 private:
  OwnedBytes owned_;
  Bytes bytes_;
};

class PiecedSource final : public MemorySource {
 public:
  PiecedSource(const std::string& name, std::vector<MemoryFiles::Piece> pieces)
      : MemorySource(name), pieces_(std::move(pieces)) {
    for (const MemoryFiles::Piece& piece : pieces_) {
      if (piece.size != 0 && piece.data == nullptr && !piece.read)
        fail(WM_USAGE, "a piece of ", quote(name), " has neither data nor a reader");
      if (piece.size > limits::kTotalBytes - starts_.back())
        fail(WM_USAGE, quote(name), " is past the limit of ", limits::kTotalBytes, " bytes");
      starts_.push_back(starts_.back() + piece.size);
    }
  }

  [[nodiscard]] Bytes bytes() const override {
    fail(WM_USAGE, quote(name()), " was put as pieces, so it lies at no one address");
  }
  [[nodiscard]] u64 size() const override { return starts_.back(); }
  void read(u64 offset, Buffer into) const override {
    require_within(offset, into.size(), size());
    while (!into.empty()) {
      const u64 index = std::ranges::upper_bound(starts_, offset) - starts_.begin() - 1;
      const MemoryFiles::Piece& piece = pieces_[index];
      const u64 skipped = offset - starts_[index];
      const Buffer part = into.first(std::min<u64>(into.size(), piece.size - skipped));
      piece.read ? piece.read(skipped, part) : wm::copy({piece.data + skipped, part.size()}, part);
      offset += part.size();
      into = into.subspan(part.size());
    }
  }

 private:
  std::vector<MemoryFiles::Piece> pieces_;
  std::vector<u64> starts_{0};  // Of each piece, and then the end.
};

using MemoryFile = std::shared_ptr<const MemorySource>;

void check_memory_name(const std::string& name) {
  const std::string_view prefix = MemoryFiles::kPrefix;
  try {
    if (!name.starts_with(prefix)) damaged(quote(name), " does not start with ", prefix);
    check_relative_path(name.substr(prefix.size()));
  } catch (const Error& error) {
    fail(WM_USAGE, error.what());
  }
}

/// Those on the way to a name.
Names folders_of(const std::string& name) {
  Names folders;
  std::size_t end = std::string_view(MemoryFiles::kPrefix).size();
  while ((end = name.find('/', end)) != std::string::npos) folders.push_back(name.substr(0, end++));
  return folders;
}

}  // namespace

struct MemoryFiles::State {
  using Files = std::map<std::string, MemoryFile>;

  static State& of(const MemoryFiles& handle) { return *handle.state_; }

  // Call these with the lock held.

  [[nodiscard]] MemoryFile find(const std::string& name) const {
    const auto found = files.find(name);
    return found != files.end() && found->second->flags != WM_FILE_FOLDER ? found->second : nullptr;
  }
  [[nodiscard]] std::vector<MemoryFile> under(const std::string& folder, u64 most) const {
    const std::string prefix = join_path(folder, "");
    std::vector<MemoryFile> found;
    for (auto file = files.lower_bound(prefix);
         file != files.end() && file->first.starts_with(prefix) && found.size() < most; ++file) {
      found.push_back(file->second);
    }
    return found;
  }
  [[nodiscard]] bool is_folder(const std::string& name) const {
    return !find(name) && (files.contains(name) || !under(name, 1).empty());
  }
  /// No name may be both a file and a folder.
  void check_place(const std::string& name, bool for_folder) const {
    check_memory_name(name);
    if (for_folder ? find(name) != nullptr : is_folder(name)) {
      fail(WM_USAGE, quote(name), " exists and is ", for_folder ? "not a folder" : "a folder");
    }
    for (const std::string& folder : folders_of(name)) {
      if (find(folder)) fail(WM_USAGE, quote(folder), " exists and is not a folder");
    }
  }
  /// Cannot fail, so that an output appears whole.
  void adopt(Files& made, const Names& folders) {
    for (const std::string& folder : folders) files.erase(folder);  // They are empty no more.
    for (const auto& entry : made) files.erase(entry.first);
    files.merge(made);
  }

  /// This one takes the lock itself.
  void put(const MemoryFile& file) {
    Files made{{file->name(), file}};
    const std::scoped_lock lock(mutex);
    check_place(file->name(), false);
    adopt(made, folders_of(file->name()));
  }

  mutable std::mutex mutex;
  Files files;  // With empty folders, which only an output can make.
};

MemoryFiles::MemoryFiles() : state_(std::make_shared<State>()) {}

void MemoryFiles::put(const std::string& name, Bytes bytes) {
  state_->put(std::make_shared<WholeSource>(name, bytes));
}

void MemoryFiles::put_pieces(const std::string& name, std::vector<Piece> pieces) {
  state_->put(std::make_shared<PiecedSource>(name, std::move(pieces)));
}

std::optional<Bytes> MemoryFiles::get(const std::string& name) const {
  const std::scoped_lock lock(state_->mutex);
  const MemoryFile file = state_->find(name);
  return file ? std::optional(file->bytes()) : std::nullopt;
}

void MemoryFiles::remove(const std::string& name) {
  const std::scoped_lock lock(state_->mutex);
  for (const MemoryFile& file : state_->under(name, UINT64_MAX)) state_->files.erase(file->name());
  state_->files.erase(name);
}

Names MemoryFiles::names() const {
  const std::scoped_lock lock(state_->mutex);
  Names all;
  for (const auto& [name, file] : state_->files) {
    if (file->flags != WM_FILE_FOLDER) all.push_back(name);
  }
  return all;
}

namespace {

void check_may_write(const MemoryFiles::State& state, const std::string& name,
                     const OutputRules& rules) {
  state.check_place(name, false);
  const MemoryFile old = state.find(name);
  if (old && rules.is_input(*old)) fail_is_input(name);
  if (old && !rules.force) fail_exists(name);
}

class MemoryOutput final : public Output {
 public:
  MemoryOutput(MemoryFiles files, std::string name, Shape shape, OutputRules rules)
      : files_(std::move(files)), name_(std::move(name)), shape_(shape), rules_(std::move(rules)) {
    if (shape == Shape::kFile) add({name_, 0, std::nullopt});
  }

  void create(const wm::File& file) override {
    if (shape_ == Shape::kFile) return Output::create(file);
    add({join_path(name_, file.path), file.flags, file.size});
  }

  void commit() override {
    MemoryFiles::State& state = MemoryFiles::State::of(files_);
    const std::scoped_lock lock(state.mutex);
    MemoryFiles::State::Files made;
    Names folders;
    for (Member& member : members_) {
      check(member);
      if (member.flags == WM_FILE_FOLDER && state.is_folder(member.name)) continue;
      if (member.size && member.written != *member.size) {
        fail(WM_FAULT, "the writer left ", quote(member.name), " unfinished");
      }
      made[member.name] =
          std::make_shared<WholeSource>(member.name, std::move(member.bytes), member.flags);
      std::ranges::move(folders_of(member.name), std::back_inserter(folders));
    }
    state.adopt(made, folders);
  }

 private:
  struct Member {
    std::string name;
    std::uint32_t flags;
    std::optional<u64> size;
    OwnedBytes bytes = {};
    u64 written = 0;
  };

  /// Call it with the lock held.
  void check(const Member& member) const {
    if (member.flags == WM_FILE_FOLDER)
      return MemoryFiles::State::of(files_).check_place(member.name, true);
    check_may_write(MemoryFiles::State::of(files_), member.name, rules_);
  }

  void add(Member member) {
    const std::scoped_lock lock(MemoryFiles::State::of(files_).mutex);
    check(member);
    members_.push_back(std::move(member));
  }

  void store(u64 file, u64 offset, Bytes bytes) override {
    const u64 end = offset + bytes.size();
    if (file >= members_.size() || end > members_[file].size.value_or(end)) {
      fail(WM_FAULT, "the writer wrote bytes that it did not declare");
    }
    Member& member = members_[file];
    if (end > member.bytes.size()) member.bytes.resize(member.size.value_or(end));
    wm::copy(bytes, Buffer(member.bytes).subspan(offset));
    member.written += bytes.size();
  }

  MemoryFiles files_;
  std::string name_;
  Shape shape_;
  OutputRules rules_;
  std::vector<Member> members_;
};

class MemoryStorage final : public Storage {
 public:
  explicit MemoryStorage(MemoryFiles files)
      : files_(std::move(files)), state_(MemoryFiles::State::of(files_)) {}

  [[nodiscard]] Presence presence(const std::string& name) const override {
    const std::scoped_lock lock(state_.mutex);
    if (state_.find(name)) return Presence::kFile;
    return state_.is_folder(name) ? Presence::kFolder : Presence::kAbsent;
  }

  [[nodiscard]] Opened open(const std::string& name, const Poll& /*poll*/) const override {
    const std::scoped_lock lock(state_.mutex);
    const MemoryFile file = state_.find(name);
    if (!file)
      fail(WM_ENVIRONMENT, "cannot open ", quote(name), ": no file in memory has this name");
    return {name, file->flags, file};
  }

  [[nodiscard]] std::vector<Listed> list(const std::string& name, const Skip& skip) const override {
    std::vector<Listed> listed;
    for (const MemoryFile& file : all_under(name)) {
      const std::string path = file->name().substr(join_path(name, "").size());
      bool is_skipped = false;
      for (std::size_t end = 0; !is_skipped && end != std::string::npos;) {
        is_skipped = skip(path.substr(0, end = path.find('/', end + 1)));
      }
      if (!is_skipped)
        listed.push_back({path, file->flags, file->version(), [file] { return file; }});
    }
    return listed;
  }

  [[nodiscard]] Names contents(const std::string& name) const override {
    if (presence(name) == Presence::kFile) return {name};
    Names names;
    for (const MemoryFile& file : all_under(name)) names.push_back(file->name());
    return names;
  }

  [[nodiscard]] std::unique_ptr<Output> create(const std::string& name, Shape shape,
                                               const OutputRules& rules) const override {
    if (shape == Shape::kFolder && presence(name) == Presence::kFile) {
      fail(WM_USAGE, "the output ", quote(name), " exists and is not a folder");
    }
    return std::make_unique<MemoryOutput>(files_, name, shape, rules);
  }

  void check_replaceable(const std::string& name, const OutputRules& rules) const override {
    const std::scoped_lock lock(state_.mutex);
    check_may_write(state_, name, rules);
  }

 private:
  [[nodiscard]] std::vector<MemoryFile> all_under(const std::string& name) const {
    const std::scoped_lock lock(state_.mutex);
    return state_.under(name, UINT64_MAX);
  }

  MemoryFiles files_;
  MemoryFiles::State& state_;
};

}  // namespace

std::shared_ptr<const Storage> memory_storage(MemoryFiles files) {
  return std::make_shared<MemoryStorage>(std::move(files));
}

}  // namespace weightmill
