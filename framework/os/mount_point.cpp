#include "os/mount_point.hpp"

#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cerrno>

#include "os/file.hpp"

namespace weightmill {

MountPoint::MountPoint(const std::string& name) {
  struct statfs usage {};
  if (statfs(name.c_str(), &usage) != 0 && errno == ENOTCONN) {
    fail(WM_ENVIRONMENT, quote(name),
         " is still mounted by a program that has ended; unmount it with fusermount3 -u");
  }
  const std::optional<Status> status = status_of(name);
  if (status && !status->is(Status::Kind::kFolder))
    fail(WM_USAGE, "cannot mount on ", quote(name), ": it is not a folder");
  // What a mount hides may be the archives themselves, whose reads would then wait for each other.
  if (status && !list_folder(name).empty())
    fail(WM_USAGE, "cannot mount on ", quote(name), ": it is not empty");
  if (!status) make_new_folder(name, name);
  was_made_ = !status;
  path_ = real_path(name);
}

MountPoint::~MountPoint() {
  if (was_made_) remove_if_empty(path_);
}

bool is_in_own_mount(const std::string& path, const Status& status) {
  constexpr long kFuseMagic = 0x65735546;  // The headers name it only since Linux 5.17.
  constexpr u64 kLongestTable = 256 * kMiB;
  struct statfs disk {};
  if (statfs(path.c_str(), &disk) != 0 || disk.f_type != kFuseMagic) return false;
  const std::string device = cat(major(status.identity.first), ':', minor(status.identity.first));
  // Each line is "ID PARENT DEVICE ... - TYPE ...", with the spaces of its paths escaped.
  const Names mounts = split(read_text_file("/proc/self/mountinfo", kLongestTable), '\n');
  return std::ranges::any_of(mounts, [&](const std::string& line) {
    return line.find(cat(" - fuse.", kMountType, ' ')) != std::string::npos &&
           split(line, ' ').at(2) == device;
  });
}

}  // namespace weightmill
