#include <weightmill/plugin.hpp>

namespace {

struct Files {
  static void write(wm::Writing& out) {
    const wm::Catalog catalog = out.catalog();
    for (std::uint64_t file = 0; file < catalog.file_count(); ++file) {
      out.create(catalog.file(file));
    }
    while (const auto piece = out.next()) out.write(piece->bytes, piece->holds.index);
  }
};

}  // namespace

WEIGHTMILL_PLUGINS(wm::Plugin("files", "Writes the input's files into a folder, byte for byte")
                       .writer<Files>({.needs = WM_NEEDS_WHOLE_FILES,
                                       .writes_folder = true,
                                       .flags = WM_WRITER_IN_PLACE}))
