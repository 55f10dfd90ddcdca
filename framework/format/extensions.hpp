// Extensions, by which format 2 grows. Each has a tag. A reader skips an even tag that it does not
// know, and refuses an odd one.
#pragma once

#include <functional>
#include <map>

#include "base/common.hpp"

namespace weightmill {

enum class Tag : std::uint8_t {
  // In the layout.
  kReferences = 1,
  kSampleHash = 2,
  kBases = 3,
  kTraits = 4,
  kLargestLoan = 6,
  // In the summary.
  kPins = 7,
  kSha256States = 8,
  kBaseReaders = 12,
  // In the manifest.
  kVerdicts = 10,
};

class ExtensionWriter {
 public:
  wm::Builder& operator[](Tag tag) { return bodies_[tag]; }
  void write(wm::Builder& out) const;

 private:
  std::map<Tag, wm::Builder> bodies_;
};

/// `read` takes all of a body, or returns false for a tag that it does not know.
void read_extensions(wm::Cursor& in, const std::function<bool(Tag, wm::Cursor&)>& read);

}  // namespace weightmill
