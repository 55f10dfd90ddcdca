// Readers of archives. An archive reader is a class with
//
//   static unsigned bid(std::string_view path, wm::Bytes head);
//   static void open(const wm::Source&, wm::Contents&);
#pragma once

#include <weightmill/sdk/catalog.hpp>
#include <weightmill/sdk/source.hpp>

namespace wm {

using Extent = wm_extent;

/// See wm_stored.
struct Stored {
  std::span<const Extent> streams = {};
  const char* step = nullptr;
  std::uint32_t wire_version = 1;
  Bytes header = {};
};

/// See wm_contents.
class Contents : public Call {
 public:
  Contents(wm_call* call, const wm_contents* out) : Call(call), out_(out) {}

  [[nodiscard]] std::uint32_t mode() const { return out_->mode; }

  void set_manifest(Bytes bytes) const { detail::check(out_->set_manifest(call(), to_abi(bytes))); }
  void add_record(const Range& holds, Extent record) const {
    detail::check(out_->add_record(call(), &holds, record));
  }
  void set_summary(Bytes bytes) const { detail::check(out_->set_summary(call(), to_abi(bytes))); }

  void add_file(const File& file) const {
    const wm_file raw = to_abi(file);
    detail::check(out_->add_file(call(), &raw));
  }
  void add_stored(const Range& holds, const Stored& stored) const {
    const wm_stored raw{sizeof(wm_stored),     stored.wire_version,   stored.step,
                        to_abi(stored.header), stored.streams.data(), stored.streams.size()};
    detail::check(out_->add_stored(call(), &holds, &raw));
  }

 private:
  const wm_contents* out_;
};

struct ArchiveInfo {
  bool reads_pipes = false;
};

namespace detail {

template <class Archive>
wm_archive archive_table(const ArchiveInfo& info) {
  auto table = sized_struct<wm_archive>();
  table.reads_pipes = info.reads_pipes ? 1 : 0;
  table.bid = bid<Archive>;
  table.open = [](wm_call* call, const wm_source* source, const wm_contents* out) {
    Contents contents(call, out);
    return guard_void(call, [&] { return Archive::open(Source(call, source), contents); });
  };
  return table;
}

}  // namespace detail
}  // namespace wm
