// bps_manifest.json, the first member of a Phonon release archive.
#pragma once

#include <weightmill/sdk/archive.hpp>

#include <array>
#include <functional>
#include <optional>

namespace phonon {

inline constexpr std::string_view kManifestName = "bps_manifest.json";
inline constexpr std::string_view kSplitSuffix = ".bps";
inline constexpr std::string_view kFormat = "phonon-byteplane-tar-zstd-v1";
inline constexpr std::string_view kOlderFormat = "sttg1a-byteplane-tar-zstd-v1";
inline constexpr std::string_view kTransform = "byte-plane-split-per-tensor-v1";
inline constexpr std::string_view kHexDigits = "0123456789abcdef";

// A tensor takes about 90 bytes of the text.
inline constexpr std::uint64_t kMaxManifestSize = std::uint64_t{256} << 20;
inline constexpr std::size_t kMaxRows = std::size_t{1} << 20;

using Digest = std::array<std::uint8_t, 32>;

/// A tensor that is stored as `width` byte planes. Its ends count from the file's `base`.
struct Span {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t width = 0;
};

struct Split {
  std::uint64_t base = 0;  ///< Where a safetensors file's data starts.
  std::vector<Span> plan;  ///< In order, with no overlaps.
};

struct Row {
  std::string path;
  std::uint64_t size = 0;
  Digest sha256{};
  std::optional<Split> split;

  [[nodiscard]] std::string member_name() const { return wm::cat(path, split ? kSplitSuffix : ""); }

  /// Calls `visit(offset, size, width)` for the stretches that make up the file, in order. Those
  /// that are stored as they are have width 1. A member has each at the same offset.
  template <class Visit>
  void for_each_stretch(Visit visit) const {
    std::uint64_t done = 0;
    const auto up_to = [&](std::uint64_t end, std::uint64_t width) {
      if (end > done) visit(done, end - done, width);
      done = end;
    };
    if (split) {
      for (const Span& span : split->plan) {
        up_to(split->base + span.start, 1);
        up_to(split->base + span.end, span.width);
      }
    }
    up_to(size, 1);
  }
};

struct Release {
  std::string_view profile;
  std::int64_t level = 0;
};

/// Gives `sink` the text, a line at a time, exactly as the reference packer spells it.
void print_manifest(const Release& release, std::span<const Row> rows,
                    const std::function<void(std::string_view)>& sink);

/// Fails unless every row is complete and its plan fits its file.
std::vector<Row> parse_manifest(const wm::Source& source, wm::Extent text);

}  // namespace phonon
