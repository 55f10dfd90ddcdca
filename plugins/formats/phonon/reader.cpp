#include <map>

#include "manifest.hpp"
#include "members.hpp"
#include "phonon.hpp"
#include "support/planes/planes.hpp"
#include "support/ustar/ustar.hpp"

namespace phonon {
namespace {

/// Tells the host where a file's bytes lie, in pieces that one worker restores at a time.
void add_member(const wm::Contents& out, std::uint64_t file, const Row& row, std::uint64_t start) {
  constexpr std::uint64_t kPieceSize = std::uint64_t{2} << 20;
  row.for_each_stretch([&](std::uint64_t offset, std::uint64_t size, std::uint64_t width) {
    for (std::uint64_t done = 0; done < size; done += kPieceSize) {
      const std::uint64_t piece = std::min(kPieceSize, size - done);
      std::array<wm::Extent, planes::kMaxWidth> streams{};
      for (std::uint64_t plane = 0; plane < width; ++plane) {
        streams[plane] = {start + offset + plane * (size / width) + done / width, piece / width};
      }
      out.add_stored({file, 0, offset + done, piece},
                     {.streams = std::span(streams).first(width),
                      .step = width > 1 ? "byte-planes" : nullptr});
    }
  });
}

/// Finds the member of each row. `starts` keeps what was found before a failure.
void find_members(Members& members, std::span<const Row> rows,
                  std::span<std::optional<std::uint64_t>> starts) {
  std::map<std::string, std::size_t> by_name;
  for (std::size_t file = 0; file < rows.size(); ++file) {
    if (!by_name.emplace(rows[file].member_name(), file).second) {
      wm::damaged(kManifestName, " lists '", rows[file].path, "' twice");
    }
  }
  while (const auto member = members.next()) {
    const auto found = by_name.find(member->name);
    if (found == by_name.end()) {
      wm::damaged("the member '", member->name, "' is not in ", kManifestName);
    }
    const std::size_t file = found->second;
    if (starts[file]) wm::damaged("the member '", member->name, "' appears twice");
    if (member->content.size != rows[file].size) {
      wm::damaged("the member '", member->name, "' has ", member->content.size, " bytes, but ",
                  kManifestName, " says ", rows[file].size);
    }
    starts[file] = member->content.offset;
  }
  for (std::size_t file = 0; file < rows.size(); ++file) {
    if (!starts[file]) {
      wm::damaged("truncated or incomplete: the member '", rows[file].member_name(),
                  "' is missing");
    }
  }
}

}  // namespace

// Other packers put PAX headers or a folder before the manifest.
unsigned Reader::bid(std::string_view path, wm::Bytes head) {
  const std::string name = wm::cat(kManifestName, '\0');
  for (std::size_t block = 0; block < head.size(); block += ustar::kBlockSize) {
    if (wm::as_text(head).substr(block).starts_with(name)) return block == 0 ? 100 : 40;
  }
  return path.ends_with(".bps.tar.zst") || path.ends_with(".bps.tar") ? 1 : 0;
}

void Reader::open(const wm::Source& source, wm::Contents& out) {
  Members members(source);
  const auto first = members.next();
  if (!first || first->name != kManifestName) {
    wm::damaged("not a Phonon archive: its first member is not ", kManifestName);
  }
  const std::vector<Row> rows = parse_manifest(source, first->content);

  std::vector<std::optional<std::uint64_t>> starts(rows.size());
  try {
    find_members(members, rows, starts);
  } catch (const wm::Error& error) {
    if (out.mode() != WM_OPEN_SALVAGE || error.status() != WM_DAMAGED) throw;
    out.note(error.what());
  }

  for (const Row& row : rows) {
    out.add_file({.path = row.path, .size = row.size, .sha256 = row.sha256});
  }
  for (std::size_t file = 0; file < rows.size(); ++file) {
    if (const auto start = starts[file]) add_member(out, file, rows[file], *start);
  }
}

}  // namespace phonon
