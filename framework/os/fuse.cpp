#include "os/fuse.hpp"

#ifndef WEIGHTMILL_HAS_FUSE

namespace weightmill {

void require_fuse() {
  fail(WM_ENVIRONMENT, "this build cannot mount; install the headers of libfuse 3 ",
       "(libfuse3-dev or fuse3-devel) and build it again");
}

FuseMount::FuseMount(const std::vector<FuseNode>& /*nodes*/, FuseSettings /*settings*/) {
  require_fuse();
}
FuseMount::~FuseMount() = default;
bool FuseMount::serve() { return false; }

}  // namespace weightmill

#else

#define FUSE_USE_VERSION 31
#include <dlfcn.h>
#include <fcntl.h>
#include <fuse3/fuse_lowlevel.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "os/mount_point.hpp"

namespace weightmill {
namespace {

constexpr double kForever = 1e9;  // Seconds for which the kernel may keep an answer.
constexpr int kPatienceMilliseconds = 100;
constexpr u64 kSector = 512;
constexpr u64 kPage = 4 * kKiB;
constexpr const char* kWhatToInstall = "install the package fuse3";

class Libfuse {
 public:
  static const Libfuse& get() {
    static const Libfuse loaded;
    return loaded;
  }

 private:
  /// Release 3.17 raised the SONAME, and kept these functions as they were.
  static void* load() {
    for (const char* name : {"libfuse3.so.3", "libfuse3.so.4"}) {
      if (void* handle = dlopen(name, RTLD_NOW | RTLD_LOCAL)) return handle;
    }
    fail(WM_ENVIRONMENT, "mounting needs libfuse 3, which cannot be loaded; ", kWhatToInstall);
  }

  template <class Function>
  Function* find(const char* name) const {
    void* address = dlsym(handle_, name);
    if (address == nullptr) fail(WM_ENVIRONMENT, "the installed libfuse 3 lacks ", name);
    return reinterpret_cast<Function*>(address);
  }

  void* handle_ = load();

 public:
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name that is declared.
#define WEIGHTMILL_FUSE(name) \
  decltype(&fuse_##name) name = find<decltype(fuse_##name)>("fuse_" #name)
  WEIGHTMILL_FUSE(add_direntry);
  WEIGHTMILL_FUSE(opt_free_args);
  WEIGHTMILL_FUSE(reply_attr);
  WEIGHTMILL_FUSE(reply_buf);
  WEIGHTMILL_FUSE(reply_entry);
  WEIGHTMILL_FUSE(reply_err);
  WEIGHTMILL_FUSE(reply_none);
  WEIGHTMILL_FUSE(reply_open);
  WEIGHTMILL_FUSE(reply_readlink);
  WEIGHTMILL_FUSE(reply_statfs);
  WEIGHTMILL_FUSE(req_userdata);
  WEIGHTMILL_FUSE(session_destroy);
  WEIGHTMILL_FUSE(session_exited);
  WEIGHTMILL_FUSE(session_fd);
  WEIGHTMILL_FUSE(session_mount);
  WEIGHTMILL_FUSE(session_process_buf);
  WEIGHTMILL_FUSE(session_receive_buf);
  WEIGHTMILL_FUSE(session_unmount);
#undef WEIGHTMILL_FUSE
  // NOLINTEND(bugprone-macro-parentheses)
  // Later headers make a macro of this one.
  using SessionNew = fuse_session*(fuse_args*, const fuse_lowlevel_ops*, std::size_t, void*);
  SessionNew* session_new = find<SessionNew>("fuse_session_new");
};

bool has_fusermount() {
  const char* path = std::getenv("PATH");
  return std::ranges::any_of(split(cat(path != nullptr ? path : "", ":/usr/bin"), ':'),
                             [](const std::string& folder) {
                               return access(join_path(folder, "fusermount3").c_str(), X_OK) == 0;
                             });
}

mode_t type_of(const FuseNode& node) {
  if (node.kind == Status::Kind::kFolder) return S_IFDIR;
  return node.kind == Status::Kind::kLink ? S_IFLNK : S_IFREG;
}

timespec time_of(std::int64_t nanoseconds) {
  const std::chrono::nanoseconds since(nanoseconds);
  const auto seconds = std::chrono::floor<std::chrono::seconds>(since);
  return {seconds.count(), (since - seconds).count()};
}

}  // namespace

/// A node's inode is its index plus FUSE_ROOT_ID.
class FuseMount::Session : public std::enable_shared_from_this<Session> {
 public:
  Session(const std::vector<FuseNode>& nodes, FuseSettings settings)
      : nodes_(nodes), settings_(std::move(settings)), point_(std::in_place, settings_.folder) {
    start();
    if (fuse_.session_mount(session_.get(), point_->path().c_str()) != 0) fail_to_mount();
    // A request may be withdrawn between the poll and the read.
    const int device = fuse_.session_fd(session_.get());
    fcntl(device, F_SETFL, fcntl(device, F_GETFL) | O_NONBLOCK);
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { std::free(request_.mem); }

  bool serve() {
    pollfd device{fuse_.session_fd(session_.get()), POLLIN, 0};
    if (poll(&device, 1, kPatienceMilliseconds) <= 0) return true;
    const int size = fuse_.session_receive_buf(session_.get(), &request_);
    if (size == -EINTR || size == -EAGAIN) return true;
    if (size < 0) {
      errno = -size;
      fail_errno("serve", settings_.folder);
    }
    if (size == 0) return false;
    fuse_.session_process_buf(session_.get(), &request_);
    return fuse_.session_exited(session_.get()) == 0;
  }

  void unmount() {
    const std::scoped_lock lock(device_mutex_);
    is_mounted_ = false;
    fuse_.session_unmount(session_.get());
    point_.reset();
  }

 private:
  class Reply final : public FuseReply {
   public:
    Reply(std::shared_ptr<Session> session, fuse_req_t request)
        : session_(std::move(session)), request_(request) {}
    Reply(const Reply&) = delete;
    Reply& operator=(const Reply&) = delete;
    ~Reply() override {
      if (request_ != nullptr) session_->finish(request_, std::nullopt);
    }
    void give(Bytes bytes) override { session_->finish(std::exchange(request_, nullptr), bytes); }

   private:
    std::shared_ptr<Session> session_;
    fuse_req_t request_;
  };

  /// Makes a callback for libfuse of a member, which may throw only before it has answered.
  template <auto member, class... Arguments>
  static void handle(fuse_req_t request, fuse_ino_t inode, Arguments... arguments) {
    auto& self = *static_cast<Session*>(Libfuse::get().req_userdata(request));
    try {
      (self.*member)(request, inode - FUSE_ROOT_ID, arguments...);
    } catch (const std::bad_alloc&) {
      self.fuse_.reply_err(request, ENOMEM);
    }
  }

  void start() {
    fuse_lowlevel_ops operations{};
    operations.lookup = handle<&Session::look_up>;
    operations.getattr = handle<&Session::describe>;
    operations.readlink = handle<&Session::read_link>;
    operations.open = handle<&Session::open>;
    operations.read = handle<&Session::read>;
    operations.readdir = handle<&Session::list>;
    operations.statfs = handle<&Session::measure>;
    // With auto_unmount, fusermount3 stays behind to unmount for a process that is killed.
    std::string program = "weightmill";
    std::string options =
        cat("-oro,default_permissions,fsname=", kMountType, ",subtype=", kMountType,
            settings_.allow_other ? ",allow_other" : "", has_fusermount() ? ",auto_unmount" : "");
    std::array words{program.data(), options.data()};
    fuse_args arguments{static_cast<int>(words.size()), words.data(), 0};
    session_.reset(fuse_.session_new(&arguments, &operations, sizeof operations, this));
    fuse_.opt_free_args(&arguments);
    if (!session_) fail_to_mount();
  }

  /// libfuse has printed what it knows, and tells its caller nothing.
  [[noreturn]] void fail_to_mount() const {
    const std::string what = "cannot mount on " + quote(settings_.folder);
    if (access("/dev/fuse", R_OK | W_OK) != 0) {
      fail(WM_ENVIRONMENT, what, ": /dev/fuse is missing or forbidden; a container needs ",
           "--device /dev/fuse and --cap-add SYS_ADMIN");
    }
    if (!has_fusermount()) fail(WM_ENVIRONMENT, what, " without fusermount3; ", kWhatToInstall);
    fail(WM_ENVIRONMENT, what, ": the system refused");
  }

  [[nodiscard]] struct stat status_of_node(u64 index) const {
    const FuseNode& node = nodes_[index];
    struct stat status {};
    status.st_ino = index + FUSE_ROOT_ID;
    status.st_mode = type_of(node) | node.mode;
    status.st_nlink = 1;  // Of a folder, this tells `find` that subfolders are not counted.
    status.st_uid = user_;
    status.st_gid = group_;
    status.st_size = static_cast<off_t>(node.size);
    status.st_blocks = static_cast<blkcnt_t>((node.size + kSector - 1) / kSector);
    status.st_atim = status.st_mtim = status.st_ctim = time_of(node.modified.value_or(started_));
    return status;
  }

  void look_up(fuse_req_t request, u64 folder, const char* name) {
    const std::vector<u64>& children = nodes_[folder].children;
    const auto name_at = [&](u64 index) { return std::string_view(nodes_[index].name); };
    const auto found = std::ranges::lower_bound(children, std::string_view(name), {}, name_at);
    fuse_entry_param entry{};  // Inode 0 says that there is none, which the kernel keeps too.
    entry.attr_timeout = entry.entry_timeout = kForever;
    if (found != children.end() && name_at(*found) == name) {
      entry.attr = status_of_node(*found);
      entry.ino = entry.attr.st_ino;
    }
    fuse_.reply_entry(request, &entry);
  }

  void describe(fuse_req_t request, u64 node, fuse_file_info* /*file*/) {
    const struct stat status = status_of_node(node);
    fuse_.reply_attr(request, &status, kForever);
  }

  void read_link(fuse_req_t request, u64 node) {
    fuse_.reply_readlink(request, nodes_[node].target.c_str());
  }

  void open(fuse_req_t request, u64 /*node*/, fuse_file_info* file) {
    file->keep_cache = 1;
    fuse_.reply_open(request, file);
  }

  void read(fuse_req_t request, u64 node, std::size_t size, off_t from, fuse_file_info* /*file*/) {
    const u64 offset = std::min<u64>(from, nodes_[node].size);
    const u64 count = std::min<u64>(size, nodes_[node].size - offset);
    if (count == 0) return finish(request, Bytes());
    auto reply = std::make_unique<Reply>(shared_from_this(), request);
    try {
      settings_.on_read({node, offset, count, std::move(reply)});
    } catch (const std::bad_alloc&) {  // The reply was dropped, which has answered.
    }
  }

  /// The first two entries are "." and "..".
  void list(fuse_req_t request, u64 index, std::size_t room, off_t from, fuse_file_info* /*file*/) {
    const FuseNode& folder = nodes_[index];
    std::vector<char> entries(room);
    std::size_t used = 0;
    for (u64 at = from; at < folder.children.size() + 2; ++at) {
      const u64 node = at == 0 ? index : at == 1 ? folder.parent : folder.children[at - 2];
      const char* name = at == 0 ? "." : at == 1 ? ".." : nodes_[node].name.c_str();
      const struct stat status = status_of_node(node);
      const std::size_t size = fuse_.add_direntry(request, entries.data() + used, room - used, name,
                                                  &status, static_cast<off_t>(at + 1));
      if (size > room - used) break;
      used += size;
    }
    fuse_.reply_buf(request, entries.data(), used);
  }

  void measure(fuse_req_t request, u64 /*node*/) {
    struct statvfs usage {};
    usage.f_bsize = usage.f_frsize = kPage;
    for (const FuseNode& node : nodes_) usage.f_blocks += (node.size + kPage - 1) / kPage;
    usage.f_files = nodes_.size();
    usage.f_namemax = NAME_MAX;
    fuse_.reply_statfs(request, &usage);
  }

  void finish(fuse_req_t request, std::optional<Bytes> bytes) {
    const std::shared_lock lock(device_mutex_);
    if (!is_mounted_) {
      fuse_.reply_none(request);
    } else if (bytes) {
      fuse_.reply_buf(request, reinterpret_cast<const char*>(bytes->data()), bytes->size());
    } else {
      fuse_.reply_err(request, EIO);
    }
  }

  const Libfuse& fuse_ = Libfuse::get();
  const std::vector<FuseNode>& nodes_;
  FuseSettings settings_;
  std::optional<MountPoint> point_;
  std::unique_ptr<fuse_session, void (*)(fuse_session*)> session_{nullptr, fuse_.session_destroy};
  fuse_buf request_{};
  uid_t user_ = getuid();
  gid_t group_ = getgid();
  std::int64_t started_ =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();

  // Unmounting closes the device, whose number a late reply must not write to.
  std::shared_mutex device_mutex_;
  bool is_mounted_ = true;
};

void require_fuse() { Libfuse::get(); }

FuseMount::FuseMount(const std::vector<FuseNode>& nodes, FuseSettings settings)
    : session_(std::make_shared<Session>(nodes, std::move(settings))) {}

FuseMount::~FuseMount() { session_->unmount(); }

bool FuseMount::serve() { return session_->serve(); }

}  // namespace weightmill

#endif
