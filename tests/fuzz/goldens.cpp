// The goldens hold every wire version and mode, also those that no encoder writes any more or that
// random chunks never lead one to.
#include <zstd.h>

#include "harness.hpp"

namespace fuzz {
namespace {

/// docs/archive-format.md gives the layout.
std::vector<Record> records_in(Buffer archive) {
  constexpr std::string_view kPack = "\x89WMILL-P";
  const std::string_view text = wm::as_text(archive);
  const u64 version = text.find("weightmill archive, format 1") != text.npos ? 1 : kFormatVersion;
  std::vector<Record> records;
  for (u64 at = text.find(kPack); at != text.npos; at = text.find(kPack, at)) {
    wm::Cursor section(archive.subspan(at + 16));
    const u64 table_size = section.u64();
    section.take(16);
    at += 40 + table_size;
    for (u64 count = section.varint(); count > 0; --count) {
      // Here every checksum is 0.
      const Buffer preamble = archive.subspan(at, preamble_size(archive.subspan(at)));
      std::ranges::fill(preamble.last(4), 0);
      Record record = read_preamble(preamble, version);
      std::vector<u64> sizes = record.sizes;
      std::fill(&sizes[kFirstLoanId], sizes.data() + record.first_output(), 0);
      for (const StoredStep& step : record.steps) {
        for (const StreamId id : step.inputs) sizes[id] = 0;
      }
      at += preamble.size();
      for (const u64 size : sizes) {
        record.stored.push_back(archive.subspan(std::exchange(at, at + size), size));
      }
      records.push_back(std::move(record));
    }
  }
  return records;
}

/// Nothing if it is long: such a golden is there for its framing.
Data unwrapped(Bytes frames) {
  Data archive(4 * kMiB);
  const std::size_t size =
      ZSTD_decompress(archive.data(), archive.size(), frames.data(), frames.size());
  archive.resize(ZSTD_isError(size) != 0 ? 0 : size);
  return archive;
}

}  // namespace

Seeds golden_seeds(const Plugin& plugin) {
  Seeds seeds;
  for (const std::string& name : list_folder(WEIGHTMILL_GOLDENS)) {
    if (!plugin.is_codec || !(name.ends_with(".mill") || name.ends_with(".mill.zst"))) continue;
    Data archive = read_file(join_path(WEIGHTMILL_GOLDENS, name));
    if (name.ends_with(".zst")) archive = unwrapped(archive);
    for (const Record& record : records_in(archive)) {
      auto next = record.stored.begin() + record.first_output();
      for (const StoredStep& step : record.steps) {
        const std::span outputs(std::exchange(next, next + step.output_count), step.output_count);
        if (step.name != plugin.name || !step.contexts.empty() ||
            record.sizes[step.inputs[0]] > kMostRestored)
          continue;
        wm::Builder controls;
        controls.u8(static_cast<std::uint8_t>(seeds.size()));
        controls.u8(static_cast<std::uint8_t>(step.wire_version - 1));
        for (const StreamId id : step.inputs) controls.varint(record.sizes[id]);
        std::vector<Data> pieces{controls.release(), step.header};
        for (const Bytes stream : outputs) pieces.push_back(data_of(stream));
        seeds.push_back(joined(pieces));
      }
    }
  }
  return seeds;
}

}  // namespace fuzz
