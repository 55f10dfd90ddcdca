#include "zip.hpp"

namespace pytorch::zip {
namespace {

constexpr std::string_view kEntryMagic = "PK\1\2";
constexpr std::string_view kEndMagic = "PK\5\6";
constexpr std::string_view kEnd64Magic = "PK\6\6";
constexpr std::string_view kLocatorMagic = "PK\6\7";
constexpr std::uint64_t kHeaderBytes = 30;
constexpr std::uint64_t kNameLengthAt = 26;
constexpr std::uint64_t kEndBytes = 22;
constexpr std::uint64_t kLocatorBytes = 20;
constexpr std::uint64_t kMaxMembers = std::uint64_t{1} << 20;

struct Listing {
  std::uint64_t offset;
  std::uint64_t count;
};

/// The offset of the end record, which only a comment of up to 64 KiB follows.
std::uint64_t find_end(const wm::Source& source) {
  const std::uint64_t size = std::min(source.size(), kEndBytes + UINT16_MAX);
  const auto tail = source.read(source.size() - size, size);
  const std::size_t at = size < kEndBytes ? std::string_view::npos
                                          : wm::as_text(tail).rfind(kEndMagic, size - kEndBytes);
  if (at == std::string_view::npos) {
    wm::damaged("truncated: expected more than the ", source.size(),
                " bytes found, since the zip directory's end record is missing");
  }
  return source.size() - size + at;
}

Listing find_listing(const wm::Source& source) {
  const std::uint64_t end = find_end(source);
  if (wm::SourceCursor locator(source, end - kLocatorBytes);
      end >= kLocatorBytes && locator.text(4) == kLocatorMagic) {
    locator.skip(4);  // disk
    wm::SourceCursor record(source, locator.u64());
    if (record.text(4) != kEnd64Magic)
      wm::damaged("the zip64 end record is not where it should be");
    record.skip(28);  // its size, versions, disks, the entries on this disk
    const std::uint64_t count = record.u64();
    record.skip(8);  // the directory's size
    return {record.u64(), count};
  }
  wm::SourceCursor record(source, end + 10);  // past the magic, disks, the entries on this disk
  const std::uint64_t count = record.u16();
  record.skip(4);  // the directory's size
  return {record.u32(), count};
}

/// The extra field that holds the numbers too large for an entry, or nothing.
wm::Bytes zip64_field(wm::Bytes extra) {
  constexpr std::uint16_t kZip64 = 1;
  for (wm::Cursor fields(extra, "a zip entry's extra field"); fields.remaining() >= 4;) {
    const std::uint16_t id = fields.u16();
    const wm::Bytes field = fields.take(fields.u16());
    if (id == kZip64) return field;
  }
  return {};
}

void read_entry(wm::SourceCursor& entry, Directory& directory) {
  if (entry.text(4) != kEntryMagic) {
    wm::damaged("the zip directory has no entry at byte ", entry.position() - 4);
  }
  entry.skip(4);  // versions
  const bool encrypted = (entry.u16() & 1) != 0;
  const bool compressed = entry.u16() != 0;
  entry.skip(8);  // time, date, CRC
  std::uint64_t packed_size = entry.u32();
  std::uint64_t size = entry.u32();
  const std::uint16_t name_size = entry.u16();
  const std::uint16_t extra_size = entry.u16();
  const std::uint16_t comment_size = entry.u16();
  entry.skip(8);  // disk, attributes
  std::uint64_t offset = entry.u32();
  const std::string name(entry.text(name_size));
  wm::Cursor wide(zip64_field(entry.take(extra_size)), "a zip entry's zip64 field");
  for (std::uint64_t* number : {&size, &packed_size, &offset}) {
    if (*number == UINT32_MAX) *number = wide.u64();
  }
  entry.skip(comment_size);

  const bool stored = !encrypted && !compressed;
  if (stored && size != packed_size) wm::damaged("the stored member '", name, "' has two sizes");
  directory.insert_or_assign(name, Member{offset, size, stored});
}

}  // namespace

std::string_view first_name(wm::Bytes head) {
  if (head.size() < kHeaderBytes) return {};
  return wm::as_text(head).substr(kHeaderBytes, wm::Cursor(head.subspan(kNameLengthAt)).u16());
}

Directory read_directory(const wm::Source& source) {
  const Listing listing = find_listing(source);
  if (listing.count > kMaxMembers) {
    wm::damaged("the zip has ", listing.count, " members, past the limit of ", kMaxMembers);
  }
  Directory directory;
  wm::SourceCursor entries(source, listing.offset);
  for (std::uint64_t i = 0; i < listing.count; ++i) read_entry(entries, directory);
  return directory;
}

wm_extent locate(const wm::Source& source, const Directory::value_type& member) {
  const auto& [name, place] = member;
  const auto bytes = source.read(place.header_offset, kHeaderBytes);
  if (!wm::as_text(bytes).starts_with(kMagic)) {
    wm::damaged("the member '", name, "' is not where the zip directory says");
  }
  wm::Cursor lengths(wm::Bytes(bytes).subspan(kNameLengthAt));
  const std::uint64_t name_size = lengths.u16();
  const std::uint64_t offset = place.header_offset + kHeaderBytes + name_size + lengths.u16();
  source.require(offset, place.size);
  return {offset, place.size};
}

}  // namespace pytorch::zip
