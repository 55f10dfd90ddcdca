#include "format/layout.hpp"

#include <algorithm>
#include <tuple>

#include "base/limits.hpp"
#include "format/extensions.hpp"
#include "format/references.hpp"

namespace weightmill {
namespace {

Copy read_copy(wm::Cursor& in, const Catalog& catalog) {
  const auto read_place = [&](u64& file, u64& offset) {
    file = in.varint();
    if (file >= catalog.files.size()) damaged("a copy names a file that is not there");
    offset = in.varint(catalog.files[file].size, "a copy's offset");
    return catalog.files[file].size - offset;
  };
  Copy copy{};
  const u64 room = read_place(copy.holds.index, copy.holds.offset);
  copy.holds.size = in.varint(room, "a copy's size");
  const u64 source_room = read_place(copy.source_file, copy.source_offset);
  const u64 source_end = copy.source_offset + copy.holds.size;
  if (copy.holds.size == 0 || copy.holds.size > source_room ||
      std::tie(copy.source_file, source_end) > std::tie(copy.holds.index, copy.holds.offset)) {
    damaged("a copy's source does not lie before it");
  }
  return copy;
}

void read_files(wm::Cursor& in, Catalog& catalog) {
  for (u64 left = in.varint(limits::kFiles, "the number of files"); left > 0; --left) {
    FileEntry file{std::string(wm::as_text(in.sized()))};
    file.flags = static_cast<std::uint32_t>(in.varint(WM_FILE_FOLDER, "a file's flags"));
    file.size = in.varint();
    catalog.add_file(std::move(file));
  }
  catalog.check_paths_distinct();
}

void read_copies(wm::Cursor& in, const Catalog& catalog, Layout& layout) {
  Range last{};
  u64 in_records = catalog.total_bytes();
  for (u64 left = in.varint(limits::kChunks, "the number of copies"); left > 0; --left) {
    const Range holds = layout.copies.emplace_back(read_copy(in, catalog)).holds;
    if (std::pair(holds.index, holds.offset) < std::pair(last.index, last.offset + last.size)) {
      damaged("its copies are out of order");
    }
    last = holds;
    in_records -= holds.size;
  }
  if (in_records > limits::kChunks * layout.largest_chunk) {
    damaged("its files are past the limit of ", limits::kChunks, " chunks");
  }
}

void write_volume(const std::optional<Volume>& volume, wm::Builder& out) {
  out.varint(volume ? volume->fingerprints.size() : 0);
  if (!volume) return;
  out.varint(volume->index).u64(volume->recipe);
  const std::vector<u64>& fingerprints = volume->fingerprints.values();
  out.put({reinterpret_cast<const std::uint8_t*>(fingerprints.data()),
           sizeof(u64) * fingerprints.size()});
}

std::optional<Volume> read_volume(wm::Cursor& in) {
  const u64 volumes = in.varint(limits::kVolumes, "the number of volumes");
  if (volumes == 0) return std::nullopt;
  Volume volume;
  volume.index = in.varint(volumes, "the volume's number");
  if (volume.index == 0) damaged("the volume's number is 0");
  volume.recipe = in.u64();
  std::vector<u64> fingerprints(volumes);
  std::memcpy(fingerprints.data(), in.take(sizeof(u64) * volumes).data(), sizeof(u64) * volumes);
  volume.fingerprints = Fingerprints(std::move(fingerprints));
  return volume;
}

void write_bases(const std::vector<FamilyBase>& bases, wm::Builder& out) {
  out.varint(bases.size());
  for (const FamilyBase& base : bases) out.sized(base.name).put(base.identity);
}

void read_bases(wm::Cursor& in, std::vector<FamilyBase>& bases) {
  bases.resize(in.varint(limits::kFamilyBases, "the number of its bases"));
  for (FamilyBase& base : bases) {
    base.name = wm::as_text(in.sized());
    check_relative_path(base.name);
    if (!folder_of(base.name).empty()) damaged("the name of a base is a path");
    base.identity = read_digest(in);
  }
}

void write_traits(const TraitsByPath& all, wm::Builder& out) {
  check_limit(all.size(), limits::kTensors, "the number of preserved paths");
  out.varint(all.size());
  for (const auto& [path, traits] : all) {
    at([&path = path] { return quote(path); },
       [&link = traits.link] {
         check_limit(link.size(), limits::kPathBytes, "the length of a link");
       });
    out.sized(path).varint(traits.mode).u64(static_cast<u64>(traits.modified)).sized(traits.link);
  }
}

void read_traits(wm::Cursor& in, TraitsByPath& all) {
  for (u64 left = in.varint(limits::kTensors, "the number of preserved paths"); left > 0; --left) {
    const std::string_view path = wm::as_text(in.sized());
    if (!path.empty()) check_relative_path(path);
    if (all.contains(path)) damaged("the path ", quote(path), " is preserved twice");
    Traits& traits = all[std::string(path)];
    traits.mode = static_cast<std::uint32_t>(in.varint(Traits::kModeBits, "a file's mode"));
    traits.modified = static_cast<std::int64_t>(in.u64());
    traits.link = in.text(in.varint(limits::kPathBytes, "the length of a link"));
    if (traits.link.find('\0') != std::string::npos || (path.empty() && !traits.link.empty())) {
      damaged("the link ", quote(path), " is invalid");
    }
  }
}

bool read_extension(Tag tag, wm::Cursor& in, Catalog& catalog, Layout& layout) {
  if (tag == Tag::kReferences) {
    read_references(in, catalog, layout);
  } else if (tag == Tag::kSampleHash) {
    layout.sample_hash = in.u64();
  } else if (tag == Tag::kBases) {
    read_bases(in, layout.bases);
  } else if (tag == Tag::kTraits) {
    read_traits(in, catalog.traits);
  } else if (tag == Tag::kLargestLoan) {
    layout.largest_loan = in.varint(limits::kLoanBytes, "the size of a chunk's loans");
  } else {
    return false;
  }
  return true;
}

}  // namespace

void write_layout(const Catalog& catalog, const Layout& layout, wm::Builder& out) {
  out.varint(kFormatVersion).varint(layout.largest_chunk).varint(catalog.files.size());
  for (const FileEntry& file : catalog.files) {
    out.sized(file.path).varint(file.flags).varint(file.size);
  }
  out.varint(layout.copies.size());
  for (const Copy& copy : layout.copies) {
    out.varint(copy.holds.index).varint(copy.holds.offset).varint(copy.holds.size);
    out.varint(copy.source_file).varint(copy.source_offset);
  }
  write_volume(layout.volume, out);

  ExtensionWriter extensions;
  if (!layout.references.empty()) write_references(layout.references, extensions[Tag::kReferences]);
  extensions[Tag::kSampleHash].u64(layout.sample_hash);
  if (!layout.bases.empty()) write_bases(layout.bases, extensions[Tag::kBases]);
  if (!catalog.traits.empty()) write_traits(catalog.traits, extensions[Tag::kTraits]);
  if (layout.largest_loan != 0) extensions[Tag::kLargestLoan].varint(layout.largest_loan);
  extensions.write(out);
}

Layout read_layout(wm::Cursor& in, Catalog& catalog) {
  Layout layout;
  layout.version = in.varint();
  if (layout.version == 0 || layout.version > kFormatVersion) {
    fail(WM_ENVIRONMENT, "its manifest has version ", layout.version,
         ", which needs a newer weightmill");
  }
  layout.largest_chunk = in.varint(limits::kChunkBytes, "the size of a chunk");
  read_files(in, catalog);
  read_copies(in, catalog, layout);
  layout.volume = read_volume(in);
  if (layout.version == 1) return layout;
  read_extensions(
      in, [&](Tag tag, wm::Cursor& body) { return read_extension(tag, body, catalog, layout); });
  return layout;
}

Digest identity_of(const std::deque<FileEntry>& files) {
  std::map<std::string_view, const FileEntry*> by_path;
  for (const FileEntry& file : files) by_path.emplace(file.path, &file);
  Sha256 identity;
  for (const auto& [path, file] : by_path) {
    identity.update(wm::Builder().sized(path).varint(file->size).put(file->sha256.value()).bytes());
  }
  return identity.finish();
}

Digest read_digest(wm::Cursor& in) {
  Digest digest{};
  wm::copy(in.take(digest.size()), digest);
  return digest;
}

}  // namespace weightmill
