#include "storage/remote/remote_file.hpp"

#include "base/limits.hpp"
#include "base/paths.hpp"

namespace weightmill {
namespace {

class OpeningCall : public StorageCall {
 public:
  using StorageCall::StorageCall;

  Finding open(const SharedSession& session, const Address& address) {
    const wm_opening opening{
        sizeof(wm_opening), wm::to_abi(address.url), kEdgeBytes, keep, found, absent};
    void* handle = nullptr;
    const wm_status status = session->table.open(this, access(), &opening, &handle);
    if (status == WM_OK && handle != nullptr) {
      finding_.handle = {handle, [session](void* file) { session->table.close(file); }};
    }
    conclude(status, "open", address.shown);
    if (finding_.entry && kept_ > finding_.entry->size) {
      weightmill::fail(WM_FAULT, "the storage gave more of ", quote(address.shown), " than it has");
    }
    if (!finding_.entry || kept_ < finding_.entry->size || kept_ <= kEdgeBytes) finding_.copy = {};
    return std::move(finding_);
  }

 private:
  static wm_status keep(wm_call* call, u64 offset, wm_bytes bytes) {
    return serve<OpeningCall>(call,
                              [&](OpeningCall& self) { self.take(offset, wm::from_abi(bytes)); });
  }
  static wm_status found(wm_call* call, const wm_entry* entry) {
    return serve<OpeningCall>(call,
                              [&](OpeningCall& self) { self.finding_.entry = read_entry(entry); });
  }
  static wm_status absent(wm_call* call, const char* cause) {
    return serve<OpeningCall>(call, [&](OpeningCall& self) {
      self.finding_.why_absent = printable(cause != nullptr ? cause : "");
    });
  }

  void take(u64 offset, Bytes bytes) {
    if (offset != 0 && offset != kept_) weightmill::fail(WM_FAULT, "the storage left a gap");
    auto& head = finding_.head;
    if (offset == 0) head.clear();
    kept_ = offset + bytes.size();
    if (kept_ > kEdgeBytes && offset <= kEdgeBytes) {
      finding_.copy = std::make_unique<Scratch>();
      finding_.copy->write_at(0, head);
    }
    if (kept_ > kEdgeBytes) return finding_.copy->write_at(offset, bytes);
    head.insert(head.end(), bytes.begin(), bytes.end());
  }

  Finding finding_{{}, "there is no such file", {}, {}, {}};
  u64 kept_ = 0;
};

class ListingCall : public StorageCall {
 public:
  using StorageCall::StorageCall;

  std::map<std::string, wm::Entry> list(const wm_storage& table, const Address& address) {
    if (table.list == nullptr) weightmill::fail(WM_USAGE, quote(address.shown), " is no folder");
    const wm_folder_listing listing{sizeof(wm_folder_listing), wm::to_abi(address.url), add};
    conclude(table.list(this, access(), &listing), "list", address.shown);
    return std::move(entries_);
  }

 private:
  static wm_status add(wm_call* call, const wm_entry* theirs) {
    return serve<ListingCall>(call, [&](ListingCall& self) {
      const wm::Entry entry = read_entry(theirs);
      check_relative_path(entry.path);
      check_limit(++self.added_, limits::kFiles, "the number of files");
      // A store of keys may have a file and a folder of one name. The catalog refuses that.
      if (entry.flags != WM_FILE_FOLDER || !self.entries_.contains(entry.path)) {
        self.entries_[entry.path] = entry;
      }
    });
  }

  std::map<std::string, wm::Entry> entries_;
  u64 added_ = 0;
};

}  // namespace

wm::Entry read_entry(const wm_entry* theirs) {
  const wm_entry raw = from_plugin(theirs);
  wm::Entry entry{std::string(wm::from_abi(raw.path)), raw.flags, raw.size,
                  std::string(wm::from_abi(raw.version))};
  entry.flags &= (raw.flags & WM_FILE_FOLDER) != 0 ? WM_FILE_FOLDER : WM_FILE_EXECUTABLE;
  if (raw.sha256 != nullptr) std::copy_n(raw.sha256, sizeof(Digest), entry.sha256.emplace().data());
  return entry;
}

Finding look_up(const SharedSession& session, const Address& address) {
  return OpeningCall(*session).open(session, address);
}

std::map<std::string, wm::Entry> list_under(const Session& session, const Address& folder) {
  return ListingCall(session).list(session.table, folder);
}

RemoteFile::RemoteFile(SharedSession session, Address address, wm::Entry entry,
                       std::shared_ptr<Siblings> siblings)
    : Source(address.shown),
      session_(std::move(session)),
      address_(std::move(address)),
      entry_(std::move(entry)),
      siblings_(std::move(siblings)),
      next_sibling_(siblings_ ? siblings_->files.size() + 1 : 0) {}

RemoteFile::RemoteFile(SharedSession session, Address address, Finding finding)
    : RemoteFile(std::move(session), std::move(address), *finding.entry, nullptr) {
  adopt(std::move(finding));
}

RemoteFile::~RemoteFile() {
  session_->read_ahead.forget(*this);
  delete opened_;
}

void RemoteFile::adopt(Finding finding) const {
  if (!finding.copy) session_->read_ahead.keep_head(*this, finding.head);
  finding.head = std::vector<std::uint8_t>();
  opened_ = new Finding(std::move(finding));
}

const Finding& RemoteFile::opened() const {
  if (const Finding* known = opened_) return *known;
  std::unique_lock lock(opening_.get(), std::defer_lock);
  while (!lock.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(50))) {
    poll_while_waiting();
  }
  if (opened_ == nullptr) {
    Finding finding = look_up(session_, address_);
    const std::optional<wm::Entry>& now = finding.entry;
    if (!now || now->flags == WM_FILE_FOLDER || version_of(*now) != version()) has_changed_ = true;
    require_unchanged();
    adopt(std::move(finding));
  }
  return *opened_;
}

// One file that is read says nothing. Each further one widens the window.
void RemoteFile::open_next_siblings() const {
  constexpr u64 kWidening = 8;
  const u64 window =
      std::min<u64>(kWidening * siblings_->files_read++, 2 * session_->limits.connections);
  const auto& files = siblings_->files;
  for (u64 next = next_sibling_; next < std::min<u64>(next_sibling_ + window, files.size());
       ++next) {
    const std::shared_ptr<RemoteFile> file = files[next].lock();
    if (!file || !file->is_wanted_ || file->size() == 0) continue;
    if (!file->is_opening_.exchange(true)) session_->read_ahead.open_early(*file);
  }
}

void RemoteFile::read(u64 offset, Buffer into) const {
  require_within(offset, into.size(), size());
  if (into.empty()) return;
  if (siblings_ && !is_read_.exchange(true)) open_next_siblings();
  if (const auto& copy = opened().copy) return copy->read(offset, into);
  kept_.get().read(offset, into, [&] { session_->read_ahead.read(*this, offset, into); });
}

void RemoteFile::expect(std::span<const wm_extent> extents) const {
  for (const wm_extent& extent : extents) require_within(extent.offset, extent.size, size());
  session_->read_ahead.expect(*this, kept_.get().lacking(extents));
}

void RemoteFile::fetch(u64 offset, Buffer into) const {
  StorageCall call(*session_);
  const wm_status status =
      session_->table.read(&call, call.access(), opened().handle.get(), offset, wm::to_abi(into));
  if (status == WM_DAMAGED) has_changed_ = true;
  call.conclude(status, "read", name());
}

void RemoteFile::require_unchanged() const {
  if (has_changed_) fail_changed();
}

bool RemoteFile::is_same_file(const Source& other) const {
  return other.is_remote() && other.name() == name() && other.version() == version();
}

u64 RemoteFile::version_of(const wm::Entry& entry) {
  return xxh3(wm::as_bytes(entry.version), entry.size);
}

}  // namespace weightmill
