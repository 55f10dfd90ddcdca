// What a conversion would write, as `--dry-run` shows it.
#pragma once

#include <weightmill/weightmill.hpp>

#pragma GCC visibility push(default)
namespace weightmill {

/// The segments of one type that are treated alike.
struct SegmentKind {
  std::string type;
  std::string steps;  ///< For people, such as "a -> b(level=1) on each *".
  std::uint64_t segments = 0;
  std::uint64_t bytes = 0;
};

struct SizeEstimate {
  enum class Basis {
    kExact,
    kSample,
    kBound  ///< The bytes before a writer or a wrap that may shrink them.
  };

  std::string recipe;  ///< Its name, which the output's may have chosen.
  std::uint64_t input_bytes = 0;
  std::uint64_t expected_bytes = 0;
  std::uint64_t expected_bytes_low = 0;  ///< These two are the ends of a 95% interval.
  std::uint64_t expected_bytes_high = 0;
  Basis basis = Basis::kBound;
  std::uint64_t sample_bytes = 0;                ///< What was encoded, if the basis is a sample.
  std::optional<std::uint64_t> free_bytes = {};  ///< At the output, if its storage can tell.
  std::string writer = {};                       ///< With its settings and any wrap, for people.
  std::vector<SegmentKind> kinds = {};           ///< Sorted by type, then by steps.
};

/// Writes nothing, and fails as convert() would before it writes. The request needs no output.
/// It encodes about `sample_bytes` of the input (0: 256 MiB), and is exact if that is all of it.
SizeEstimate estimate_size(const ConvertRequest& request, const Options& options = {},
                           std::uint64_t sample_bytes = 0);

}  // namespace weightmill
#pragma GCC visibility pop
