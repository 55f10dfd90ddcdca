#include "api/files.hpp"

#include "model/open/open.hpp"

namespace weightmill {

FileInfo info_of(const FileEntry& file) {
  return {file.path, file.size, file.reader, file.sha256 ? hex(*file.sha256) : ""};
}

std::vector<FileInfo> files_of(const Input& input) {
  std::vector<FileInfo> files;
  for (const FileEntry& file : input.catalog.files) {
    if (file.flags != WM_FILE_FOLDER) files.push_back(info_of(file));
  }
  return files;
}

void announce_files(const Input& input, const Options& options) {
  if (!options.on_file) return;
  for (const FileInfo& file : files_of(input)) options.on_file(file);
}

std::vector<FileInfo> list_files(const ListRequest& request, const Options& options) {
  Host host(options);
  Run run(host, options);
  return run.perform([&] {
    return files_of(open_input({.paths = request.inputs,
                                .purpose = Purpose::kList,
                                .filter = {request.exclude, request.include}},
                               run));
  });
}

}  // namespace weightmill
