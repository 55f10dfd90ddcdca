#include "members.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <clocale>

namespace phonon {
namespace {

/// In a UTF-8 locale libarchive normalises names, which must match the manifest's byte for byte.
/// In the C locale it warns and leaves them alone.
class PlainLocale {
 public:
  PlainLocale() = default;
  PlainLocale(const PlainLocale&) = delete;
  PlainLocale& operator=(const PlainLocale&) = delete;
  ~PlainLocale() {
    uselocale(before_);
    if (plain_ != nullptr) freelocale(plain_);
  }

 private:
  locale_t plain_ = newlocale(LC_ALL_MASK, "C", nullptr);
  locale_t before_ = uselocale(plain_);
};

}  // namespace

Members::Members(const wm::Source& source)
    : source_(source), tar_(archive_read_new(), archive_read_free) {
  if (!tar_) throw std::bad_alloc();
  const auto read = [](archive* /*tar*/, void* self, const void** bytes) -> la_ssize_t {
    auto& members = *static_cast<Members*>(self);
    const std::int64_t size = members.read_block();
    *bytes = members.block_.data();
    return size;
  };
  const auto skip = [](archive* /*tar*/, void* self, la_int64_t wanted) {
    auto& members = *static_cast<Members*>(self);
    const auto size = std::min<std::uint64_t>(wanted, members.source_.size() - members.position_);
    members.position_ += size;
    return static_cast<la_int64_t>(size);
  };
  archive_read_support_format_tar(tar_.get());
  if (archive_read_open2(tar_.get(), this, nullptr, read, skip, nullptr) != ARCHIVE_OK) fail();
}

std::int64_t Members::read_block() noexcept {
  constexpr std::uint64_t kBlockSize = 8192;
  try {
    block_.resize(std::min(kBlockSize, source_.size() - position_));
    if (!block_.empty()) source_.read(position_, block_);
    position_ += block_.size();
    return static_cast<std::int64_t>(block_.size());
  } catch (...) {
    read_failure_ = std::current_exception();
    return ARCHIVE_FATAL;
  }
}

void Members::fail() const {
  if (read_failure_) std::rethrow_exception(read_failure_);
  const char* cause = archive_error_string(tar_.get());
  const std::string_view text = cause != nullptr ? cause : "no cause is given";
  if (text.find("runcated") != std::string_view::npos) {
    wm::damaged("truncated: the tar ends inside a member, at byte ", source_.size());
  }
  wm::damaged("not a Phonon archive, or its tar is damaged: ", text);
}

// Two archives that were joined would pass for the first.
void Members::require_only_padding() {
  const auto end = static_cast<std::uint64_t>(archive_filter_bytes(tar_.get(), 0));
  position_ = std::min(end, source_.size());
  while (const std::int64_t size = read_block()) {
    if (size < 0) fail();
    if (std::ranges::count(block_, 0) != size)
      wm::damaged("more data follows the end of its tar, at byte ", end);
  }
}

std::optional<Member> Members::next() {
  const PlainLocale locale;
  archive_entry* entry = nullptr;
  do {
    const int status = archive_read_next_header(tar_.get(), &entry);
    if (status == ARCHIVE_EOF) {
      require_only_padding();
      return std::nullopt;
    }
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) fail();
  } while (archive_entry_filetype(entry) == AE_IFDIR);

  const char* path = archive_entry_pathname(entry);
  const std::string_view name = path != nullptr ? path : "";
  if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr ||
      archive_entry_sparse_count(entry) != 0) {
    wm::damaged("the member '", name, "' is not a regular file");
  }
  // libarchive has consumed the header and nothing more.
  const wm::Extent content{static_cast<std::uint64_t>(archive_filter_bytes(tar_.get(), 0)),
                           static_cast<std::uint64_t>(archive_entry_size(entry))};
  source_.require(content.offset, content.size);
  return Member{std::string(name), content};
}

}  // namespace phonon
