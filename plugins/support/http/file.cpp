#include "file.hpp"

#include <algorithm>

#include "lock.hpp"
#include "text.hpp"

namespace http {
namespace {

bool is_strong(const std::string& etag) { return !etag.empty() && !etag.starts_with("W/"); }

Version version_in(const Reply& reply, std::uint64_t size) {
  return {reply.header("etag"), reply.header("last-modified"), size};
}

/// Mirrors agree on a strong tag and not on the time. Apache's tag is weak while a file is new.
bool is_same(const Version& known, const Version& seen) {
  const auto tag = [](const std::string& etag) {
    return etag.substr(etag.starts_with("W/") ? 2 : 0);
  };
  return known.size == seen.size && (known.etag.empty() || tag(known.etag) == tag(seen.etag)) &&
         (is_strong(known.etag) || known.modified.empty() || known.modified == seen.modified);
}

std::string range_header(std::uint64_t start, std::uint64_t end) {
  return wm::cat("bytes=", start, '-', end - 1);
}

/// Hands the start of a file to the host. Each attempt begins anew, since it may meet another
/// version.
class HeadReceiver final : public Receiver {
 public:
  HeadReceiver(const wm::Opening& opening, bool wants_all)
      : opening_(opening), wants_all_(wants_all) {}

  void prepare(Request& request) override {
    if (!wants_all_) request.headers["range"] = range_header(0, opening_.head_bytes());
  }
  bool begin(const Reply& reply) override {
    content_ = content_of(reply);
    if (content_.start != 0 || (wants_all_ && reply.status != kWhole)) {
      wm::fail(WM_ENVIRONMENT, "the server sends another range than was asked for");
    }
    received_ = 0;
    opening_.keep(0, {});
    return true;
  }
  bool take(wm::Bytes bytes) override {
    if (received_ + bytes.size() > content_.end.value_or(UINT64_MAX)) {
      wm::fail(WM_ENVIRONMENT, "the server sends more than it announced");
    }
    opening_.keep(received_, bytes);
    received_ += bytes.size();
    return true;
  }
  [[nodiscard]] bool lacks_bytes() const override { return received_ < content_.end.value_or(0); }

  [[nodiscard]] std::uint64_t received() const { return received_; }
  [[nodiscard]] std::optional<std::uint64_t> file_size() const { return content_.file_size; }

 private:
  const wm::Opening& opening_;
  bool wants_all_;
  Content content_;
  std::uint64_t received_ = 0;
};

/// Fills a buffer from one version. An attempt goes on where the last was cut.
class RangeReceiver final : public Receiver {
 public:
  RangeReceiver(const Version& version, std::uint64_t offset, wm::Buffer into)
      : version_(version), offset_(offset), rest_(into) {}

  void prepare(Request& request) override {
    request.headers["range"] = range_header(offset_, offset_ + rest_.size());
    if (is_strong(version_.etag) && fits_a_header(version_.etag)) {
      request.headers["if-match"] = version_.etag;
    }
  }
  bool begin(const Reply& reply) override {
    const Content content = content_of(reply);
    is_other_version_ =
        !is_same(version_, version_in(reply, content.file_size.value_or(version_.size)));
    if (content.start > offset_) {
      wm::fail(WM_ENVIRONMENT, "the server sends another range than was asked for");
    }
    to_skip_ = offset_ - content.start;
    ends_with_ours_ = content.end == offset_ + rest_.size();
    return !is_other_version_;
  }
  // To stop before the end of a reply costs its connection.
  bool take(wm::Bytes bytes) override {
    const std::uint64_t skipped = std::min<std::uint64_t>(to_skip_, bytes.size());
    const wm::Bytes ours = bytes.subspan(skipped, std::min(bytes.size() - skipped, rest_.size()));
    wm::copy(ours, rest_);
    to_skip_ -= skipped;
    offset_ += ours.size();
    rest_ = rest_.subspan(ours.size());
    return !rest_.empty() || (ends_with_ours_ && skipped + ours.size() == bytes.size());
  }
  [[nodiscard]] bool lacks_bytes() const override { return !rest_.empty(); }
  [[nodiscard]] bool has_all() const override { return rest_.empty(); }
  [[nodiscard]] std::uint64_t progress() const override { return offset_; }

  [[nodiscard]] bool is_other_version() const { return is_other_version_; }

 private:
  const Version& version_;
  std::uint64_t offset_;
  wm::Buffer rest_;
  std::uint64_t to_skip_ = 0;
  bool ends_with_ours_ = false;
  bool is_other_version_ = false;
};

}  // namespace

Reply File::open(const wm::Opening& opening, bool will_be_pinned) {
  HeadReceiver head(opening, false);
  Reply reply = client_.send(opening, request_, &head);
  version_ = version_in(reply, head.file_size().value_or(head.received()));
  const bool has_version = is_strong(version_.etag) || !version_.modified.empty() || will_be_pinned;
  const bool has_all = head.file_size() == head.received();
  // An empty file has no range to give.
  if (reply.status == kRangeNotSatisfiable ||
      (reply.status == kPartial && !has_all && (!head.file_size() || !has_version))) {
    HeadReceiver all(opening, true);
    reply = client_.send(opening, request_, &all);
    version_ = version_in(reply, all.received());
  }
  if (reply.status == kWhole && version_.size > opening.head_bytes()) {
    opening.note("the server gives no ranges of one version, so files were copied to scratch disk");
  }
  if (reply.is_success()) remember_shortcut(reply);
  return reply;
}

void File::pin(std::string url) {
  request_.url = std::move(url);
  version_.etag.clear();
  version_.modified.clear();
}

void File::remember_shortcut(const Reply& reply) {
  Shortcut shortcut{reply.url, version_in(reply, version_.size)};
  const bool has_version = is_strong(shortcut.version.etag) || !shortcut.version.modified.empty();
  if (reply.redirects.empty() || !has_version) return;
  const SharedStateLock lock;
  shortcut_ = std::move(shortcut);
}

bool File::read_by_shortcut(const wm::Access& access, std::uint64_t offset, wm::Buffer into) {
  const Shortcut shortcut = [&] {
    const SharedStateLock lock;
    return shortcut_;
  }();
  if (shortcut.url.empty()) return false;
  Request request = request_;
  request.detour = shortcut.url;
  RangeReceiver range(shortcut.version, offset, into);
  try {
    client_.send(access, request, &range);
  } catch (const wm::Error& error) {
    if (error.status() != WM_ENVIRONMENT) throw;
  }
  if (!range.lacks_bytes()) return true;
  const SharedStateLock lock;
  if (shortcut_.url == shortcut.url) shortcut_ = {};
  return false;
}

void File::read(const wm::Access& access, std::uint64_t offset, wm::Buffer into) {
  if (into.empty() || read_by_shortcut(access, offset, into)) return;
  RangeReceiver range(version_, offset, into);
  const Reply reply = client_.send(access, request_, &range);
  if (!range.lacks_bytes()) return remember_shortcut(reply);
  if (range.is_other_version() || reply.status == kPreconditionFailed ||
      reply.status == kRangeNotSatisfiable) {
    wm::damaged("it changed while it was being read");
  }
  if (reply.status == kNotFound || reply.status == kGone) {
    wm::damaged("it went away while it was being read: ", explain_(reply));
  }
  wm::fail(WM_ENVIRONMENT, explain_(reply));
}

}  // namespace http
