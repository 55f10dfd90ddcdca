#include <memory>

#include "archive.hpp"
#include "layout.hpp"

namespace mill {
namespace {

class ArchiveWriter {
 public:
  ArchiveWriter(const wm::Writing& writing, wm::Bytes manifest)
      : out_(writing), id_(xxh3(manifest)) {
    write_member(kHeaderName, wm::as_bytes(header_text()));
    write_member(kCatalogName, seal(Kind::kCatalog, id_, compress(manifest, "the catalog")));
  }

  void add(const wm::Piece& record, std::uint64_t kept) {
    const std::uint64_t size = record.bytes.size() + kept;
    if (++record_count_ > kMaxRecords || std::max(size, record.holds.size) > kMaxRecordSize) {
      wm::fail(WM_USAGE, "an archive holds at most ", kMaxRecords, " chunks of at most ",
               kMaxRecordSize, " bytes");
    }
    if (gathered_ + size > kPackSize || table_.size() == kMaxPackRecords) flush();
    table_.push_back({record.holds, size});
    gathered_ += size;
    if (kept != 0) return;
    if (size > kPackSize) return write_pack(record.bytes);
    if (!buffer_) buffer_.reset(new std::uint8_t[kPackSize]);
    wm::copy(record.bytes, {buffer_.get() + gathered_ - size, size});
  }

  void flush() {
    if (!table_.empty()) write_pack({buffer_.get(), buffer_ ? gathered_ : 0});
  }

  void finish(wm::Bytes summary) {
    const Blob index = encode_index({directory_.bytes(), summary});
    Blob member = seal(Kind::kIndex, id_, compress(index, "the index"));
    member.resize(index_member_size(member.size()));
    wm::copy(locator(ustar::round_up(out_.position())), wm::Buffer(member).last(kLocatorSize));
    write_member(kIndexName, member);
    out_.end();
  }

 private:
  void write_member(std::string_view name, wm::Bytes bytes) {
    out_.begin(name, bytes.size());
    out_.write(bytes);
  }

  /// Without `records`, they are those that the host keeps.
  void write_pack(wm::Bytes records) {
    const Blob table = encode_table(table_);
    const Blob section = seal(Kind::kPack, id_, table);
    out_.begin(pack_name(pack_count_++), section.size() + gathered_);
    out_.write(section);
    directory_.add_pack(out_.position(), table);
    records.empty() ? out_.write_kept(table_.size(), gathered_) : out_.write(records);
    table_.clear();
    gathered_ = 0;
  }

  ustar::Output out_;
  std::uint64_t id_;
  Directory directory_;
  std::uint64_t pack_count_ = 0;
  std::uint64_t record_count_ = 0;
  Table table_;
  std::uint64_t gathered_ = 0;  // The size of the table's records.
  // For records that the host does not keep. Left dirty, so that a small archive touches few pages.
  std::unique_ptr<std::uint8_t[]> buffer_;
};

}  // namespace

void write_archive(const wm::Writing& writing) {
  ArchiveWriter archive(writing, writing.manifest());
  std::uint64_t kept = 0;
  while (const auto record = writing.next_or_kept(kept)) archive.add(*record, kept);
  archive.flush();
  archive.finish(writing.summary());
}

}  // namespace mill
