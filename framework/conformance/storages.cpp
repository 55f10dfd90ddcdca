// The cases for a storage. Only a sample URL leads to a request, and nothing is ever written.
#include <algorithm>

#include "conformance/checks.hpp"
#include "storage/remote/remote_file.hpp"
#include "storage/remote/url_names.hpp"

namespace weightmill::conformance {
namespace {

constexpr std::uint8_t kDirt[] = {0xA5, 0x5A};
constexpr u64 kSpareBytes = 64;  // After a buffer, where an overrun shows.

void check_declaration(const wm_storage& table, Journal& journal) {
  journal.begin("its declaration");
  for (const std::string& scheme : split(table.schemes, ',')) {
    if (!scheme.empty() && scheme_of(scheme + "://") == scheme) continue;
    fail(WM_FAULT, "no URL can reach it by ", quote(scheme), ", which is no scheme in lower case");
  }
  if ((table.flags & ~unsigned{WM_STORAGE_ENCODED}) != 0) fail(WM_FAULT, "it has an unknown flag");
  if (table.create == nullptr && (table.send || table.publish || table.discard)) {
    fail(WM_FAULT, "it has functions for uploads, but none to create one");
  }
}

/// False if its settings in the environment keep it from beginning.
bool check_sessions(const Plugin& plugin, Resources& resources, Journal& journal) {
  journal.begin("a session");
  try {
    const Session session(plugin, resources);
  } catch (const Error& error) {
    if (error.status() != WM_USAGE && error.status() != WM_ENVIRONMENT) throw;
    journal.note(cat("it does not begin here: ", error.what()));
    return false;
  }
  journal.begin("sessions on several threads");
  run_on_threads([&](unsigned /*thread*/) {
    const Session first(plugin, resources);
    const Session second(plugin, resources);
  });
  return true;
}

class UrlChecker {
 public:
  UrlChecker(SharedSession session, Journal& journal)
      : session_(std::move(session)),
        names_((session_->table.flags & WM_STORAGE_ENCODED) != 0),
        journal_(journal) {}

  void check(const std::string& url) {
    const std::string name = names_.name_for(url);
    const Finding found = open(name);
    if (!found.entry) fail(WM_USAGE, "the sample ", quote(name), " is absent: ", found.why_absent);
    found.entry->flags == WM_FILE_FOLDER ? check_folder(name) : check_file(name, found);
    journal_.count_accepted();
  }

 private:
  [[nodiscard]] Address address_of(const std::string& name) const {
    return {names_.url_of(name), name};
  }

  Finding open(const std::string& name) {
    journal_.begin(cat("opening ", quote(name)));
    return look_up(session_, address_of(name));
  }

  static void require_same_file(const wm::Entry& entry, const Finding& again, const char* as) {
    if (again.entry && RemoteFile::version_of(*again.entry) == RemoteFile::version_of(entry))
      return;
    fail(WM_FAULT, "its size or version is not the same as ", as);
  }

  void check_folder(const std::string& name) {
    constexpr u64 kMostOpened = 8;
    journal_.begin(cat("listing ", quote(name)));
    u64 opened = 0;
    for (const auto& [path, entry] : list_under(*session_, address_of(name))) {
      if (entry.flags == WM_FILE_FOLDER || ++opened > kMostOpened) continue;
      const std::string inner = names_.under(name, path);
      const Finding found = open(inner);
      require_same_file(entry, found, "in the listing");
      check_file(inner, found);
    }
  }

  /// A read that skips bytes leaves the dirt there.
  [[nodiscard]] Data read(const Finding& file, u64 offset, u64 size, std::uint8_t dirt) const {
    Data bytes(size + kSpareBytes, dirt);
    StorageCall call(*session_);
    const wm_buffer into = wm::to_abi(Buffer(bytes).first(size));
    if (!call.finish(session_->table.read(&call, call.access(), file.handle.get(), offset, into))) {
      fail(WM_FAULT, "it declined to read");
    }
    if (std::ranges::count(Bytes(bytes).last(kSpareBytes), dirt) != kSpareBytes) {
      fail(WM_FAULT, "it wrote past the end of its buffer");
    }
    bytes.resize(size);
    return bytes;
  }

  void check_file(const std::string& name, const Finding& file) {
    require_same_file(*file.entry, open(name), "when it was first opened");
    const u64 size = std::min(file.entry->size, 2 * kEdgeBytes);
    if (size == 0 || file.copy) return;
    journal_.begin(cat("reading ", quote(name)));
    const Data start = read(file, 0, size, kDirt[0]);
    if (!std::ranges::equal(file.head, Bytes(start).first(file.head.size()))) {
      fail(WM_FAULT, "the start that it handed over differs from the one that it reads");
    }
    journal_.begin(cat("reading ranges of ", quote(name), " on several threads"));
    run_on_threads([&](unsigned thread) {
      for (const u64 offset : {u64{0}, size / (thread + 2), size - 1}) {
        const Bytes expected =
            Bytes(start).subspan(offset, std::max<u64>((size - offset) >> thread, 1));
        if (std::ranges::equal(read(file, offset, expected.size(), kDirt[1]), expected)) continue;
        fail(WM_FAULT, "the ", expected.size(), " bytes at ", offset, " differ between two reads");
      }
    });
  }

  SharedSession session_;
  UrlNames names_;
  Journal& journal_;
};

}  // namespace

void check_storage(const Plugin& plugin, const Names& urls, Journal& journal) {
  check_declaration(*plugin.storage, journal);
  Resources resources({.threads = 1});
  if (!check_sessions(plugin, resources, journal)) return;
  UrlChecker checker(std::make_shared<Session>(plugin, resources), journal);
  const Names schemes = split(plugin.storage->schemes, ',');
  for (const std::string& url : urls) {
    if (std::ranges::count(schemes, scheme_of(url)) != 0) checker.check(url);
  }
  if (journal.accepted() == 0) journal.note("it read no file; give it a URL with --sample");
}

}  // namespace weightmill::conformance
