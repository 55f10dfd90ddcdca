// The files of archives as a read-only folder. See docs/mount.md.
#pragma once

#include <weightmill/weightmill.hpp>

#pragma GCC visibility push(default)
namespace weightmill {

struct MountRequest {
  std::vector<std::string> inputs = {};  ///< Archives, volumes or families.
  std::string folder = {};               ///< An empty one, or one to make and remove again.
  bool allow_other = false;              ///< Other users may read it too.
  /// Called once programs can read, with the files by their paths in the folder. Both of these are
  /// called on the thread that answers the readers, so neither may look into the folder.
  std::function<void(const std::vector<FileInfo>&)> on_ready = {};
  /// Asked at least ten times a second. True unmounts, even while files are open.
  std::function<bool()> should_stop = {};
};

struct MountResult {
  std::uint64_t failed_reads = 0;  ///< Those that got EIO. Each cause was given in a warning.
  wm_status status = WM_OK;        ///< Of the first of those.
};

/// Returns once the folder is unmounted, by anyone. The calling process must not read the folder
/// through a mapping, since a fault there would wait for threads that it may hold up.
MountResult mount(const MountRequest& request, const Options& options = {});

}  // namespace weightmill
#pragma GCC visibility pop
