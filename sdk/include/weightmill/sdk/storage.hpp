// Storages, since 1.1. See storage.h. A storage is a class, with one object for each session, and
//
//   std::unique_ptr<wm::StoredFile> open(const wm::Opening&);  // Null unless it found a file.
//
// and, if it has folders,
//
//   void list(const wm::FolderListing&);
//
// and, if it takes outputs,
//
//   std::unique_ptr<wm::Upload> create(const wm::Access&, const wm::Creating&);
//   void remove(const wm::Access&, std::string_view url);
//
// Declare it with `.offer(WM_STORAGE, wm::storage_table<Mine>({.schemes = "mine"}))`.
#pragma once

#include <weightmill/storage.h>
#include <weightmill/sdk/call.hpp>

#include <array>
#include <memory>
#include <optional>

namespace wm {

class Access : public Call {
 public:
  Access(wm_call* call, const wm_access* access) : Call(call), access_(access) {}

  /// Throws once the result is not wanted.
  void poll() const { detail::check(access_->poll(call())); }

 private:
  const wm_access* access_;
};

/// See wm_entry.
struct Entry {
  std::string path = {};
  std::uint32_t flags = 0;
  std::uint64_t size = 0;
  std::string version = {};
  std::optional<std::array<std::uint8_t, 32>> sha256 = {};
};

/// The result points into `entry`.
inline wm_entry to_abi(const Entry& entry) {
  return {sizeof(wm_entry), entry.flags,           to_abi(entry.path),
          entry.size,       to_abi(entry.version), entry.sha256 ? entry.sha256->data() : nullptr};
}

/// See wm_opening.
class Opening : public Access {
 public:
  Opening(wm_call* call, const wm_access* access, const wm_opening* opening)
      : Access(call, access), opening_(opening) {}

  [[nodiscard]] std::string_view url() const { return from_abi(opening_->url); }
  [[nodiscard]] std::uint64_t head_bytes() const { return opening_->head_bytes; }
  void keep(std::uint64_t offset, Bytes bytes) const {
    detail::check(opening_->keep(call(), offset, to_abi(bytes)));
  }
  void found(const Entry& entry) const {
    const wm_entry raw = to_abi(entry);
    detail::check(opening_->found(call(), &raw));
  }
  void absent(const std::string& cause) const {
    detail::check(opening_->absent(call(), cause.c_str()));
  }

 private:
  const wm_opening* opening_;
};

/// See wm_folder_listing.
class FolderListing : public Access {
 public:
  FolderListing(wm_call* call, const wm_access* access, const wm_folder_listing* listing)
      : Access(call, access), listing_(listing) {}

  [[nodiscard]] std::string_view url() const { return from_abi(listing_->url); }
  void add(const Entry& entry) const {
    const wm_entry raw = to_abi(entry);
    detail::check(listing_->add(call(), &raw));
  }

 private:
  const wm_folder_listing* listing_;
};

/// See wm_creating.
struct Creating {
  std::string_view url;
  std::uint64_t size;
  bool may_replace;
};

/// One version of a file.
class StoredFile {
 public:
  virtual ~StoredFile() = default;
  virtual void read(const Access& access, std::uint64_t offset, Buffer into) = 0;
};

class Upload {
 public:
  virtual ~Upload() = default;
  virtual void send(const Access& access, std::uint64_t part, Bytes bytes) = 0;
  virtual void publish(const Access& access) = 0;
  /// Comes last, whether it was published or not.
  virtual void discard(const Access& access) = 0;
};

/// See wm_storage.
struct StorageInfo {
  const char* schemes;
  std::uint32_t flags = 0;
  std::uint64_t part_bytes = 0;
  std::uint64_t max_parts = 0;
};

namespace detail {

template <class Storage>
Storage& session_of(const wm_access* access) {
  return *static_cast<Storage*>(access->session);
}

template <class Storage>
void add_uploads(wm_storage& table) {
  table.create = [](wm_call* call, const wm_access* access, const wm_creating* raw, void** upload) {
    return guard_void(call, [&] {
      const Creating creating{from_abi(raw->url), raw->size, raw->may_replace != 0};
      std::unique_ptr<Upload> made = session_of<Storage>(access).create({call, access}, creating);
      *upload = made.release();
    });
  };
  table.send = [](wm_call* call, const wm_access* access, void* upload, std::uint64_t part,
                  wm_bytes bytes) {
    return guard_void(call, [&] {
      static_cast<Upload*>(upload)->send({call, access}, part, from_abi(bytes));
    });
  };
  table.publish = [](wm_call* call, const wm_access* access, void* upload) {
    return guard_void(call, [&] { static_cast<Upload*>(upload)->publish({call, access}); });
  };
  table.discard = [](wm_call* call, const wm_access* access, void* upload) {
    const std::unique_ptr<Upload> owned(static_cast<Upload*>(upload));
    return guard_void(call, [&] { owned->discard({call, access}); });
  };
  table.remove = [](wm_call* call, const wm_access* access, wm_text url) {
    return guard_void(call, [&] {
      return session_of<Storage>(access).remove({call, access}, from_abi(url));
    });
  };
}

}  // namespace detail

template <class Storage>
wm_storage storage_table(const StorageInfo& info) {
  auto table = detail::sized_struct<wm_storage>();
  table.flags = info.flags;
  table.schemes = info.schemes;
  table.part_bytes = info.part_bytes;
  table.max_parts = info.max_parts;
  table.begin = [](wm_call* call, void** session) {
    return detail::guard_void(call, [&] { *session = std::make_unique<Storage>().release(); });
  };
  table.end = [](void* session) { delete static_cast<Storage*>(session); };
  table.open = [](wm_call* call, const wm_access* access, const wm_opening* opening, void** file) {
    return detail::guard_void(call, [&] {
      std::unique_ptr<StoredFile> opened =
          detail::session_of<Storage>(access).open({call, access, opening});
      *file = opened.release();
    });
  };
  table.read = [](wm_call* call, const wm_access* access, void* file, std::uint64_t offset,
                  wm_buffer into) {
    return detail::guard_void(call, [&] {
      static_cast<StoredFile*>(file)->read({call, access}, offset, from_abi(into));
    });
  };
  table.close = [](void* file) { delete static_cast<StoredFile*>(file); };
  if constexpr (requires { &Storage::list; }) {
    table.list = [](wm_call* call, const wm_access* access, const wm_folder_listing* listing) {
      return detail::guard_void(call, [&] {
        return detail::session_of<Storage>(access).list({call, access, listing});
      });
    };
  }
  if constexpr (requires { &Storage::create; }) detail::add_uploads<Storage>(table);
  return table;
}

}  // namespace wm
