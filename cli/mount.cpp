#include <weightmill/mount.hpp>

#include "command.hpp"
#include "os/terminal.hpp"

namespace weightmill::cli {
namespace {

/// A script may wait for this line.
void announce_mount(const std::string& folder, const std::vector<FileInfo>& files,
                    const Arguments& arguments, Console& console) {
  if (arguments.has("json")) {
    console.print_json({{"folder", valid_utf8(folder)}, {"files", files_json(files)}}, -1);
  } else {
    u64 bytes = 0;
    for (const FileInfo& file : files) bytes += file.size;
    console.summary(cat("mounted ", counted(files.size(), "file"), " (", format_size(bytes),
                        ") on ", quote(folder), "; Ctrl-C unmounts"));
  }
  console.flush();
}

int run_mount(const Arguments& arguments, Console& console) {
  Names inputs = arguments.positional;
  if (inputs.size() < 2) fail(WM_USAGE, "name an archive, and then the folder to mount it on");
  const std::string folder = inputs.back();
  inputs.pop_back();
  const auto on_ready = [&](const std::vector<FileInfo>& files) {
    announce_mount(folder, files, arguments, console);
  };
  const MountResult result = mount({.inputs = inputs,
                                    .folder = folder,
                                    .allow_other = arguments.has("allow-other"),
                                    .on_ready = on_ready,
                                    .should_stop = has_caught_signal},
                                   arguments.options(console));
  if (result.status == WM_OK) return 0;
  console.error(cat(counted(result.failed_reads, "read"), " failed"));
  return exit_status_of(result.status);
}

Flags mount_flags() {
  Flags flags = with_work_flags({{"allow-other", nullptr, "let other users read the folder too"}});
  std::erase_if(flags, [](const Flag& flag) {
    const std::string_view name = flag.name;
    return name == "check" || name.starts_with("verbose");
  });
  return flags;
}

}  // namespace

Command mount_command() {
  return {"mount",
          "Show the files of archives in a read-only folder, until Ctrl-C",
          "ARCHIVE... DIR",
          "  weightmill mount model.mill mounted/\n"
          "  weightmill mount model-*-of-00004.mill mounted/ --memory 256M\n"
          "  weightmill mount family/ models/\n",
          mount_flags(),
          run_mount};
}

}  // namespace weightmill::cli
