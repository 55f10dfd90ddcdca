// The members of a tar that any program wrote, found by libarchive.
#pragma once

#include <weightmill/sdk/archive.hpp>

#include <exception>
#include <memory>
#include <optional>

struct archive;

namespace phonon {

struct Member {
  std::string name;
  wm::Extent content;
};

/// Reads headers only. Passes over folders, and refuses links, other special members and
/// anything but zeros after the end.
class Members {
 public:
  explicit Members(const wm::Source& source);
  Members(const Members&) = delete;
  Members& operator=(const Members&) = delete;

  std::optional<Member> next();

 private:
  std::int64_t read_block() noexcept;
  void require_only_padding();
  [[noreturn]] void fail() const;

  const wm::Source& source_;
  std::uint64_t position_ = 0;
  std::vector<std::uint8_t> block_;
  std::exception_ptr read_failure_;  ///< Nothing may unwind through libarchive.
  std::unique_ptr<archive, int (*)(archive*)> tar_;
};

}  // namespace phonon
