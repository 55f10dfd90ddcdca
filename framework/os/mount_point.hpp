// The folder that a file system is mounted on.
#pragma once

#include "os/entries.hpp"

namespace weightmill {

/// An empty folder. If there is none it makes one, which it removes when it ends.
class MountPoint {
 public:
  explicit MountPoint(const std::string& name);
  MountPoint(const MountPoint&) = delete;
  MountPoint& operator=(const MountPoint&) = delete;
  ~MountPoint();

  /// Absolute.
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
  bool was_made_ = false;
};

/// What `mount` calls its kind of file system.
inline constexpr std::string_view kMountType = "weightmill";

/// Whether a file is shown by such a file system, of whatever process.
bool is_in_own_mount(const std::string& path, const Status& status);

}  // namespace weightmill
