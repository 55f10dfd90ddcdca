// The manifest and the summary: what an archive stores before its records and after them.
// docs/archive-records.md gives their bytes.
#pragma once

#include "format/layout.hpp"

namespace weightmill {

/// What decoding the records takes.
struct Needs {
  std::map<std::string, std::uint32_t> steps;  ///< The highest wire version of each.
  std::vector<FileEntry> base_files;
  Names base_readers;  ///< Those that named the base's tensors, and are not bundled.
};

/// What binds a record to its archive.
struct Pin {
  std::uint32_t check;  ///< Of its preamble, which holds that of its chunk.
  std::uint8_t depth;   ///< The most references that reading it follows, one behind another.
};

/// By file, and then in the order of their offsets.
using Sha256States = std::map<u64, std::vector<Sha256State>>;

/// What is known only once all records are written, besides the files' digests.
struct Outcome {
  Needs needs;
  std::vector<Pin> pins;  ///< One for each record. Format 1 has none.
  Sha256States states;
};

std::vector<std::uint8_t> write_manifest(const Catalog& catalog, const Layout& layout);
/// Every file must have its digest.
std::vector<std::uint8_t> write_summary(const Catalog& catalog, const Layout& layout,
                                        const Outcome& outcome);

struct Manifest {
  Catalog catalog;
  Layout layout;
  u64 layout_hash = 0;  ///< Equal in the manifest and the summary of one archive.
  Outcome outcome;      ///< From a summary only, like the digests.
};

Manifest read_manifest(Bytes bytes);
Manifest read_summary(Bytes bytes);

}  // namespace weightmill
