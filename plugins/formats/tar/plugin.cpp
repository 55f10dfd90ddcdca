#include <weightmill/plugin.hpp>

#include "archive.hpp"
#include "layout.hpp"

namespace mill {
namespace {

// Beside the pack: its table, and the index of a model of about a terabyte.
constexpr std::uint64_t kWriterMemory = kPackSize + (std::uint64_t{4} << 20);

struct Tar {
  // Three marks in three blocks, so that damage to one or two leaves the archive known.
  static unsigned bid(std::string_view path, wm::Bytes head) {
    const auto has = [text = wm::as_text(head)](std::size_t offset, std::string_view mark) {
      return offset < text.size() && text.substr(offset).starts_with(mark);
    };
    if (has(ustar::kBlockSize, kHeaderStart)) return 100;
    if (has(0, wm::cat(kHeaderName, '\0'))) return 90;
    if (has(kCatalogOffset + ustar::kBlockSize, kSectionMagic)) return 50;
    return path.ends_with(".mill") ? 1 : 0;
  }

  static void open(const wm::Source& source, wm::Contents& out) {
    if (out.mode() == WM_OPEN_SALVAGE) return salvage_archive(source, out);
    read_archive(source, out);
  }

  static void write(wm::Writing& writing) { write_archive(writing); }
};

}  // namespace
}  // namespace mill

WEIGHTMILL_PLUGINS(wm::Plugin("tar", "The .mill archive: packs of chunk records in a plain tar")
                       .writer<mill::Tar>({.needs = WM_NEEDS_RECORDS,
                                           .memory = mill::kWriterMemory,
                                           .flags = WM_WRITER_GATHERS})
                       .archive<mill::Tar>({.reads_pipes = true}))
