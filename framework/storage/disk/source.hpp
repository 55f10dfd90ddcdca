#pragma once

#include "os/file.hpp"
#include "storage/source.hpp"

namespace weightmill {

/// WM_FILE_EXECUTABLE, WM_FILE_FOLDER or 0.
std::uint32_t flags_of(const Status& status);
u64 version_of(const Status& status);

/// A file on a disk, or an empty folder. It stays open while few enough do. If not, each read opens
/// it again and makes sure that it is still the same.
class DiskSource final : public Source {
 public:
  /// `real` is the path with every link resolved.
  DiskSource(const std::string& path, std::string real, const Status& status, bool is_link);
  explicit DiskSource(File file);
  ~DiskSource() override;

  [[nodiscard]] u64 size() const override;
  void read(u64 offset, Buffer into) const override;
  void let_go(wm_extent extent) const override;
  [[nodiscard]] std::string location() const override;
  [[nodiscard]] bool is_mounted() const override;
  [[nodiscard]] u64 version() const override { return version_of(status_); }
  [[nodiscard]] bool is_same_file(const Source& other) const override;
  void require_unchanged() const override;
  void require_still_there() const override;
  [[nodiscard]] NamedDigests named_digests() const override;

 private:
  [[nodiscard]] u64 sample_of(const File& file) const;
  void require_same(const File& reopened) const;
  [[nodiscard]] File reopen() const;
  [[nodiscard]] std::optional<Status> status_now() const;

  std::string real_path_;  // Empty for a file that was given open.
  Status status_;
  File held_;
  u64 sample_ = 0;  // Of a file that is not held.
  std::unique_ptr<const NamedDigests> digests_;
};

}  // namespace weightmill
