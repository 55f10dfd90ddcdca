// An output of many files. A new folder is staged beside its place and appears in one rename. For
// a folder that exists, the files are staged inside it and moved once all of them are whole.
#include <deque>
#include <set>

#include "storage/disk/new_file.hpp"
#include "storage/disk/outputs.hpp"
#include "storage/disk/staging.hpp"

namespace weightmill {
namespace {

bool files_are_equal(const std::string& first, const std::string& second, const Poll& poll) {
  const File a(first, Open::kRead);
  const File b(second, Open::kRead);
  std::vector<std::uint8_t> from_a(kMiB);
  std::vector<std::uint8_t> from_b(kMiB);
  for (u64 offset = 0; !from_a.empty(); offset += from_a.size()) {
    from_a.resize(a.read_at(offset, from_a));
    from_b.resize(b.read_at(offset, from_b));
    if (from_a != from_b) return false;
    poll();
  }
  return true;
}

class FolderOutput final : public Output {
 public:
  FolderOutput(std::string path, const OutputRules& rules)
      : root_(std::move(path)), rules_(rules), queue_(root_) {
    // "new/." names a folder that is yet to be made, and must be renamed into place as "new".
    while (name_of(root()) == "." && root() != parent_of(root())) root_ = parent_of(root());
    has_made_root_ = rules.shared && !is_folder(root());
    if (has_made_root_) make_synced_folders(root());
    merging_ = is_folder(root());
    if (!merging_ && link_status_of(root())) {
      fail(WM_USAGE, "the output ", quote(root()), " exists and is not a folder");
    }
  }

  void preserve(const TraitsByPath& traits) override {
    traits_ = traits;
    if (has_made_root_) shield_folder("", root());
  }

  u64 prepare(const Outlook& outlook) override { return queue_.prepare(outlook); }
  [[nodiscard]] bool takes_any_order() const override { return queue_.takes_any_order(); }

  void create(const wm::File& file) override {
    check_relative_path(file.path);
    rules_.poll();
    if (!staging_) start(file.path);
    Member member{std::string(file.path), file.size, file.flags};
    const auto* link = first_link_on(member.path, traits_);
    member.is_linked = link != nullptr;
    add(member);
    if (link != nullptr) {
      const auto [kept, is_new] = links_.try_emplace(link->first, Member{link->first, 0, 0});
      if (is_new) make_way_for(kept->second);
      return;
    }
    make_way_for(member);
    if (member.size == 0 && !member.is_folder()) store(members_.size() - 1, 0, {});
  }

  void commit() override {
    queue_.drain();
    for (const Filling& member : members_) {
      if (!member.is_finished && !member.is_linked && !member.is_folder()) {
        fail(WM_FAULT, "the writer left ", quote(member.path), " unfinished");
      }
    }
    if (merging_ && members_.empty()) return;
    if (!staging_) start("");
    // Links come last, so that nothing can be written through one.
    for (const auto& [path, link] : links_) {
      make_link(staged(path), traits_.at(path).link, traits_.at(path).modified, target(path));
    }
    if (merging_) return merge();
    for (const std::string& folder : folders_) sync_folder(staged(folder));
    staging_->publish(false);
    for (auto folder = folders_.rbegin(); folder != folders_.rend(); ++folder)
      preserve_folder(*folder);
    preserve_folder("");
  }

 private:
  struct Member {
    std::string path;
    u64 size;
    std::uint32_t flags;
    bool is_linked = false;  // A link stands for it.

    [[nodiscard]] bool is_folder() const { return flags == WM_FILE_FOLDER; }
    [[nodiscard]] std::string folder() const { return is_folder() ? path : parent_of(path); }
  };

  struct Filling : Member {
    explicit Filling(const Member& member) : Member(member) {}

    std::mutex mutex;  // Guards the other two.
    std::shared_ptr<NewFile> file;
    bool is_finished = false;
  };

  void add(const Member& member) {
    const std::scoped_lock lock(members_mutex_);
    members_.emplace_back(member);
  }

  [[nodiscard]] const std::string& root() const { return root_; }
  [[nodiscard]] std::string target(std::string_view path) const { return join_path(root(), path); }
  [[nodiscard]] std::string staged(std::string_view path) const {
    return join_path(staging_->path(), path);
  }

  void make_way_for(const Member& member) {
    if (merging_) check_target(member);
    if (member.folder() != ".") make_folders(staged(member.folder()));
    for (std::string folder = member.folder(); folder != "." && folders_.insert(folder).second;) {
      shield_folder(folder, staged(folder));
      folder = parent_of(folder);
    }
  }

  [[nodiscard]] const Traits* traits_of(const std::string& path) const {
    const auto found = traits_.find(path);
    return found != traits_.end() ? &found->second : nullptr;
  }

  /// Before anything is put in a new folder, so that a private one is private while it fills.
  void shield_folder(const std::string& path, const std::string& place) const {
    constexpr std::uint32_t kOwner = 0700;
    if (const Traits* traits = traits_of(path)) {
      static_cast<void>(File(place, Open::kFolder).limit_mode(traits->mode | kOwner));
    }
  }

  /// Once nothing more is put in it. A file system that keeps no modes or times goes without.
  void preserve_folder(const std::string& path) const {
    const Traits* traits = traits_of(path);
    if (traits == nullptr) return;
    const File folder(target(path), Open::kFolder);
    static_cast<void>(folder.set_modified(traits->modified));
    static_cast<void>(folder.set_mode(traits->mode));
  }

  [[nodiscard]] bool is_in_place(const Member& member) const {
    if (!links_.contains(member.path)) return false;
    const std::optional<Status> status = link_status_of(target(member.path));
    return status && status->is(Status::Kind::kLink) &&
           link_target(target(member.path)) == traits_.at(member.path).link;
  }

  /// Runs that share a folder write different files, so the first path tells them apart.
  void start(std::string_view first_path) {
    if (!merging_) make_synced_folders(parent_of(root()));
    staging_.emplace(merging_ ? root() : parent_of(root()),
                     merging_ ? cat('/', first_path) : name_of(root()), root(), Shape::kFolder,
                     rules_);
    shield_folder("", staging_->path());
  }

  /// A run that was killed while moving its files may have moved some: those are let through
  /// here, and compared before the merge.
  [[nodiscard]] bool may_be_ours() const { return staging_->found_leftover() && !rules_.force; }

  /// The folders on the way must be true ones. Each is looked at once in each pass.
  void check_target_folder(const std::string& folder) {
    if (folder == "." || !checked_folders_.insert(folder).second) return;
    check_target_folder(parent_of(folder));
    const std::optional<Status> status = status_of_target(folder);
    if (status && !status->is(Status::Kind::kFolder)) {
      fail(WM_USAGE, quote(target(folder)), " exists and is not a folder");
    }
  }

  [[nodiscard]] std::optional<Status> status_of_target(const std::string& path) const {
    const std::optional<Status> status = link_status_of(target(path));
    if (status && status->is(Status::Kind::kLink)) {
      fail(WM_USAGE, quote(target(path)), " is a link; will not write through it");
    }
    return status;
  }

  void check_target(const Member& member) {
    if (is_staging_name(member.path.substr(0, member.path.find('/')))) {
      damaged("the path ", quote(member.path), " is unsafe: that name is for temporary files");
    }
    check_target_folder(member.folder());
    if (member.is_folder() || is_in_place(member) || !status_of_target(member.path)) return;
    OutputRules rules = rules_;
    rules.force = rules.force || may_be_ours();
    check_file_replaceable(target(member.path), rules);
  }

  std::vector<const Member*> members_to_move() {
    std::vector<const Member*> to_move;
    checked_folders_.clear();
    for (const Member& member : members_) {
      if (member.is_linked) continue;
      check_target(member);
      if (member.is_folder()) continue;
      const std::string path = target(member.path);
      if (!may_be_ours() || !link_status_of(path)) {
        to_move.push_back(&member);
      } else if (!files_are_equal(staged(member.path), path, rules_.poll)) {
        check_file_replaceable(path, rules_);
      }
    }
    for (const auto& [path, link] : links_) {
      check_target(link);
      if (is_in_place(link)) continue;
      check_file_replaceable(target(path), rules_);
      to_move.push_back(&link);
    }
    return to_move;
  }

  // A replaced file waits among the staged ones, so that a failure can put it back.
  void merge() {
    const std::vector<const Member*> to_move = members_to_move();
    staging_->require_held();
    Names added;
    Names swapped;
    Names new_folders;
    try {
      for (const std::string& folder : folders_) {
        if (!make_folders(target(folder))) continue;
        shield_folder(folder, target(folder));
        if (rules_.shared) continue;
        added.push_back(target(folder));
        new_folders.push_back(folder);
      }
      for (const Member* member : to_move) {
        const std::string path = target(member->path);
        const bool is_new = !link_status_of(path);
        if (!is_new && rules_.force && swap_entries(staged(member->path), path)) {
          swapped.push_back(member->path);
          continue;
        }
        if (!rename_entry(staged(member->path), path, rules_.force)) fail_exists(path);
        if (is_new) added.push_back(path);
      }
      for (const std::string& folder : folders_) sync_folder(target(folder));
      sync_folder(root());
    } catch (const Error&) {
      for (auto path = added.rbegin(); path != added.rend(); ++path) remove_entry(path->c_str());
      for (const std::string& path : swapped) try_rename(staged(path), target(path));
      throw;
    }
    staging_.reset();
    for (auto folder = new_folders.rbegin(); folder != new_folders.rend(); ++folder) {
      preserve_folder(*folder);
    }
  }

  Filling& declared(u64 file, u64 end) {
    const std::scoped_lock lock(members_mutex_);
    if (file >= members_.size() || end > members_[file].size) {
      fail(WM_FAULT, "the writer wrote bytes that it did not declare");
    }
    return members_[file];
  }

  void store(u64 file, u64 offset, Bytes bytes) override {
    Filling& member = declared(file, offset + bytes.size());
    std::unique_lock lock(member.mutex);
    if (member.is_finished || member.is_linked) return;
    const Traits* traits = traits_of(member.path);
    if (!member.file) {
      member.file =
          std::make_shared<NewFile>(staged(member.path), target(member.path), member.flags, queue_);
      if (traits) static_cast<void>(member.file->file().set_mode(traits->mode));
      member.file->prepare(member.size);
    }
    const std::shared_ptr<NewFile> open = member.file;
    lock.unlock();
    if (open->write_at(offset, bytes) < member.size) return;
    lock.lock();
    if (std::exchange(member.is_finished, true)) return;
    member.file.reset();
    open->finish(traits ? std::optional(traits->modified) : std::nullopt);
  }

  [[nodiscard]] bool is_stored(u64 file) const override {
    const std::scoped_lock lock(members_mutex_);
    return !members_[file].is_linked;
  }

  std::string root_;
  OutputRules rules_;
  bool has_made_root_ = false;
  bool merging_ = false;
  std::optional<Staging> staging_;
  TraitsByPath traits_;
  DiskQueue queue_;
  mutable std::mutex members_mutex_;  // Guards the list while files are written.
  std::deque<Filling> members_;
  std::map<std::string, Member> links_;
  std::set<std::string> folders_;
  std::set<std::string> checked_folders_;
};

}  // namespace

std::unique_ptr<Output> open_folder_output(const std::string& path, const OutputRules& rules) {
  return std::make_unique<FolderOutput>(path, rules);
}

}  // namespace weightmill
