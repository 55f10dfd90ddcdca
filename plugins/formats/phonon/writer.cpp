#include <algorithm>
#include <tuple>

#include "manifest.hpp"
#include "phonon.hpp"
#include "support/names/names.hpp"
#include "support/planes/planes.hpp"
#include "support/ustar/ustar.hpp"

namespace phonon {
namespace {

/// Python's tarfile ends a tar on a multiple of this.
constexpr std::uint64_t kTarRecordSize = 20 * ustar::kBlockSize;

void check_name(std::string_view path) {
  const auto refuse = [&](const char* reason) {
    wm::damaged("a Phonon archive cannot restore '", path, "': ", reason);
  };
  if (path == kManifestName) refuse("its manifest has that name");
  if (path.ends_with(kSplitSuffix)) refuse("the suffix .bps marks a file that was split");
  if (!names::is_utf8(path)) refuse("the name is not UTF-8");
}

/// Paths compare name by name, so "a/b" comes before "a.b".
bool path_before(std::string_view a, std::string_view b) {
  const auto rank = [](char c) { return c == '/' ? -1 : static_cast<std::uint8_t>(c); };
  return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end(),
                                      [&](char x, char y) { return rank(x) < rank(y); });
}

/// The files to store, by their numbers in the catalog, in the order of their members.
std::vector<std::uint64_t> choose_files(const wm::Writing& writing) {
  const wm::Catalog catalog = writing.catalog();
  std::vector<std::uint64_t> files;
  for (std::uint64_t index = 0; index < catalog.file_count(); ++index) {
    const wm::File file = catalog.file(index);
    if ((file.flags & WM_FILE_FOLDER) != 0) {
      writing.note("a Phonon archive keeps no empty folders");
      continue;
    }
    if ((file.flags & WM_FILE_EXECUTABLE) != 0) {
      writing.note("a Phonon archive keeps no execute bits");
    }
    check_name(file.path);
    files.push_back(index);
  }
  std::sort(files.begin(), files.end(), [&](std::uint64_t a, std::uint64_t b) {
    return path_before(catalog.file(a).path, catalog.file(b).path);
  });
  return files;
}

/// The format splits these files only, even though any safetensors file would gain.
bool is_shard(const wm::File& file) {
  return names::base(file.path).starts_with("model-") && file.path.ends_with(".safetensors") &&
         std::string_view(file.reader) == "safetensors";
}

/// For each file, its tensors of 2, 4 or 8 bytes an item, by their offsets in the file.
std::vector<std::vector<Span>> wide_tensors(const wm::Catalog& catalog) {
  std::vector<std::vector<Span>> spans(catalog.file_count());
  for (std::uint64_t index = 0; index < catalog.tensor_count(); ++index) {
    const wm::Tensor tensor = catalog.tensor(index);
    for (const wm::Part& part : tensor.parts) {
      if (part.type.block_items == 1 && planes::is_width(part.type.block_bytes) &&
          part.size % part.type.block_bytes == 0) {
        spans[tensor.file].push_back({part.offset, part.offset + part.size, part.type.block_bytes});
      }
    }
  }
  return spans;
}

Split plan_split(const wm::Writing& writing, std::uint64_t file, std::vector<Span> tensors) {
  const wm::File shard = writing.catalog().file(file);
  const wm::Range header_length{file, 0, 0, std::min<std::uint64_t>(shard.size, 8)};
  writing.pull({&header_length, 1});
  wm::Builder bytes;
  while (const auto piece = writing.next()) bytes.put(piece->bytes);

  // An archive's word that this is a shard may be false.
  if (bytes.size() < 8 || wm::Cursor(bytes.bytes()).u64() > shard.size - 8) {
    wm::damaged("'", shard.path, "' is too short for its safetensors header");
  }
  Split split{header_length.size + wm::Cursor(bytes.bytes()).u64(), {}};
  std::sort(tensors.begin(), tensors.end(), [](const Span& a, const Span& b) {
    return std::tie(a.start, a.end, a.width) < std::tie(b.start, b.end, b.width);
  });
  std::uint64_t done = split.base;
  for (const auto& [start, end, width] : tensors) {
    if (start < done) continue;
    split.plan.push_back({start - split.base, end - split.base, width});
    done = end;
  }
  return split;
}

/// Writes the members of files. A plane must be whole before the next starts, so a tensor is
/// pulled once for each of its planes: that keeps memory flat however large it is.
class PlaneWriter {
 public:
  PlaneWriter(const wm::Writing& writing, ustar::Output& out) : writing_(writing), out_(out) {}

  void write_member(std::uint64_t file, const Row& row) {
    out_.begin(row.member_name(), row.size);
    row.for_each_stretch([&](std::uint64_t offset, std::uint64_t size, std::uint64_t width) {
      for (std::uint64_t plane = 0; plane < width; ++plane) {
        ranges_.push_back({file, 0, offset, size});
        picks_.push_back({width, plane});
      }
      if (ranges_.size() >= kBatchSize) flush();
    });
    flush();
  }

 private:
  static constexpr std::size_t kBatchSize = 4096;
  static constexpr std::size_t kTileSize = std::size_t{256} << 10;

  struct Pick {
    std::uint64_t width;
    std::uint64_t plane;
  };

  void flush() {
    if (ranges_.empty()) return;
    writing_.pull(ranges_);
    std::size_t range = 0;
    std::uint64_t done = 0;
    while (const auto piece = writing_.next()) {
      for (wm::Bytes bytes = piece->bytes; !bytes.empty();) {
        const std::uint64_t left = ranges_.at(range).size - done;
        const wm::Bytes tile = bytes.first(std::min({bytes.size(), left, kTileSize}));
        write_plane(tile, done, picks_[range]);
        bytes = bytes.subspan(tile.size());
        done = tile.size() == left ? 0 : done + tile.size();
        if (done == 0) ++range;
      }
    }
    ranges_.clear();
    picks_.clear();
  }

  /// `tile` lies `position` bytes into its tensor, which need not be a whole number of items.
  void write_plane(wm::Bytes tile, std::uint64_t position, Pick pick) {
    if (pick.width == 1) return out_.write(tile);
    std::array<std::uint8_t*, planes::kMaxWidth> planes{};
    for (std::size_t plane = 0; plane < pick.width; ++plane) {
      planes[plane] = buffer_.data() + plane * (kTileSize / pick.width);
    }
    planes::split(tile.data(), tile.size(), pick.width, planes.data());
    const std::size_t wanted = (pick.plane + pick.width - position % pick.width) % pick.width;
    out_.write({planes[wanted], planes::plane_size(tile.size(), pick.width, wanted)});
  }

  const wm::Writing& writing_;
  ustar::Output& out_;
  std::vector<wm::Range> ranges_;
  std::vector<Pick> picks_;
  std::vector<std::uint8_t> buffer_ = std::vector<std::uint8_t>(kTileSize);
};

Release release_of(const wm::Writing& writing) {
  const auto level = writing.wrap_integer("level");
  if (writing.wrap() != "zstd" || !level) {
    wm::fail(WM_USAGE, "a Phonon archive needs the wrap zstd in the recipe's [output]");
  }
  if (writing.wrap_integer("window_log") > 27) {
    wm::fail(WM_USAGE, "Phonon installers cannot read a zstd window_log over 27");
  }
  if (!names::is_utf8(writing.text("profile"))) wm::fail(WM_USAGE, "the profile is not UTF-8");
  return {writing.text("profile"), *level};
}

void write_manifest(ustar::Output& out, const Release& release, std::span<const Row> rows) {
  // Printing twice spares holding the text, whose size must come first.
  std::uint64_t size = 0;
  print_manifest(release, rows, [&](std::string_view text) { size += text.size(); });
  if (size > kMaxManifestSize || rows.size() > kMaxRows) {
    wm::fail(WM_USAGE, "the manifest would be past the limit of ", kMaxManifestSize, " bytes or ",
             kMaxRows, " files: pack fewer at a time");
  }
  out.begin(kManifestName, size);
  print_manifest(release, rows, [&](std::string_view text) { out.write(wm::as_bytes(text)); });
}

}  // namespace

void Writer::write(wm::Writing& writing) {
  const Release release = release_of(writing);
  const std::vector<std::uint64_t> files = choose_files(writing);
  writing.digest_files();

  const wm::Catalog catalog = writing.catalog();
  auto tensors = wide_tensors(catalog);
  std::vector<Row> rows;
  for (const std::uint64_t index : files) {
    const wm::File file = catalog.file(index);
    Row& row = rows.emplace_back(Row{std::string(file.path), file.size, {}, std::nullopt});
    wm::copy(file.sha256, row.sha256);
    if (is_shard(file)) {
      row.split = plan_split(writing, index, std::move(tensors[index]));
    } else if (!tensors[index].empty()) {
      writing.note("a Phonon archive has byte planes only for files named model-*.safetensors");
    }
  }

  ustar::Output out(writing);
  write_manifest(out, release, rows);
  PlaneWriter planes(writing, out);
  for (std::size_t i = 0; i < files.size(); ++i) planes.write_member(files[i], rows[i]);
  out.end();
  out.pad(kTarRecordSize);
}

}  // namespace phonon
