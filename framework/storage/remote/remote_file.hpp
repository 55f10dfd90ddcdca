// A file of a storage plugin, as a source.
#pragma once

#include <weightmill/sdk/storage.hpp>

#include "storage/remote/kept_bytes.hpp"
#include "storage/remote/session.hpp"
#include "storage/scratch.hpp"
#include "storage/source.hpp"

namespace weightmill {

using SharedSession = std::shared_ptr<const Session>;

/// A name as the plugin gets it, and as people see it.
struct Address {
  std::string url;
  std::string shown;
};

wm::Entry read_entry(const wm_entry* theirs);

/// What a plugin's open came to.
struct Finding {
  std::optional<wm::Entry> entry;
  std::string why_absent;
  std::shared_ptr<void> handle;
  std::vector<std::uint8_t> head;
  std::unique_ptr<Scratch> copy;  ///< All of a file whose storage reads no ranges.
};

Finding look_up(const SharedSession& session, const Address& address);
/// By path.
std::map<std::string, wm::Entry> list_under(const Session& session, const Address& folder);

class RemoteFile;

/// The files of one listing. Whoever reads a few of them is likely to read the next ones too.
struct Siblings {
  std::vector<std::weak_ptr<RemoteFile>> files;
  std::atomic<u64> files_read = 0;
};

class RemoteFile final : public Source, private Fetchable {
 public:
  /// One that was listed, and will be the next of `siblings`. It is opened by its first read, or
  /// earlier by that of a sibling.
  RemoteFile(SharedSession session, Address address, wm::Entry entry,
             std::shared_ptr<Siblings> siblings);
  RemoteFile(SharedSession session, Address address, Finding finding);
  ~RemoteFile() override;

  [[nodiscard]] u64 size() const override { return entry_.size; }
  void read(u64 offset, Buffer into) const override;
  [[nodiscard]] bool is_remote() const override { return true; }
  void expect(std::span<const wm_extent> extents) const override;
  void expect_again(std::span<const wm_extent> extents) const override {
    kept_.get().want(extents);
  }

  [[nodiscard]] std::string location() const override { return name(); }
  [[nodiscard]] u64 version() const override { return version_of(entry_); }
  [[nodiscard]] bool is_same_file(const Source& other) const override;
  void require_unchanged() const override;
  void require_still_there() const override { require_unchanged(); }
  [[nodiscard]] NamedDigests named_digests() const override { return {entry_.sha256, ""}; }

  /// Until then no sibling opens it.
  void mark_wanted() { is_wanted_ = true; }

  static u64 version_of(const wm::Entry& entry);

 private:
  void open() const override { opened(); }
  void fetch(u64 offset, Buffer into) const override;
  void open_next_siblings() const;
  const Finding& opened() const;
  void adopt(Finding finding) const;

  SharedSession session_;
  Address address_;
  wm::Entry entry_;
  std::shared_ptr<Siblings> siblings_;
  std::size_t next_sibling_;
  std::atomic<bool> is_wanted_ = false;
  mutable std::atomic<bool> is_read_ = false;
  mutable std::atomic<bool> is_opening_ = false;
  PerProcess<KeptBytes> kept_;
  PerProcess<std::timed_mutex> opening_;
  mutable std::atomic<const Finding*> opened_ = nullptr;  // Owned.
  /// Whoever met the change may have taken it for damage that it could pass over.
  mutable std::atomic<bool> has_changed_ = false;
};

}  // namespace weightmill
