// An archive that can be read anywhere.
#include "archive/container.hpp"

#include "archive/scan.hpp"

namespace weightmill {
namespace {

class SeekableContainer final : public Container, private ScanTarget {
 public:
  SeekableContainer(const std::string& name, const Plugin& reader, SharedSource source,
                    unsigned mode, Notes& notes)
      : source_(std::move(source)), bad_blocks_(mode == WM_OPEN_SALVAGE ? &notes : nullptr) {
    scan_archive(reader, name, size(), mode, *this, notes);
    at([&] { return quote(name); }, [&] { index.close(mode == WM_OPEN_SALVAGE); });
  }

  Bytes load(const Chunk& chunk, u64 size, Arena& arena) const override {
    return load({chunk.position, size}, arena);
  }

  Bytes load(wm_extent stream, Arena& arena) const override {
    const Buffer bytes = arena.allocate(stream.size);
    try {
      source_->read(stream.offset, bytes);
    } catch (const Error& error) {
      if (bad_blocks_ == nullptr) throw;
      damaged(error.what());
    }
    return bytes;
  }

  void let_go(u64 file, u64 offset) const override {
    if (index.copy_at(file, offset) != nullptr) return;
    const Chunk chunk = index.locate(file, offset);
    if (chunk.offset != offset || chunk.record_size == 0) return;
    source_->let_go({chunk.position, chunk.record_size});
  }

  void require_unchanged() const override { source_->require_unchanged(); }
  void finish() const override { source_->require_still_there(); }
  [[nodiscard]] const Source* remote_source() const override {
    return source_->is_remote() ? source_.get() : nullptr;
  }
  [[nodiscard]] u64 size() const override { return source_->size(); }

 private:
  void read_source(u64 offset, Buffer into) override {
    require_within(offset, into.size(), size());
    if (bad_blocks_ != nullptr) return read_past_bad_blocks(*source_, offset, into, *bad_blocks_);
    source_->read(offset, into);
  }
  void set_manifest(Bytes bytes) override { index.set_manifest(bytes); }
  void add_record(const Range& holds, wm_extent record) override {
    const Chunk chunk = index.checked_chunk(holds, record);
    require_within(record.offset, record.size, size());
    index.add(chunk);
  }
  void set_summary(Bytes bytes) override { index.set_summary(bytes); }
  void add_file(const wm::File& file) override { index.add_file(file); }
  void add_stored(const Range& holds, const wm_stored& stored) override {
    for (const wm_extent& stream : std::span(stored.streams, stored.stream_count)) {
      require_within(stream.offset, stream.size, size());
    }
    index.add_stored(holds, stored);
  }

  SharedSource source_;
  Notes* bad_blocks_;  // In a salvage, what the storage fails to give counts as damage.
};

}  // namespace

std::unique_ptr<Container> open_container(const std::string& name, const Plugin& reader,
                                          SharedSource source, unsigned mode, Notes& notes) {
  return std::make_unique<SeekableContainer>(name, reader, std::move(source), mode, notes);
}

}  // namespace weightmill
