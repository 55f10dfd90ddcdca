#include "manifest.hpp"
#include "support/json/json.hpp"
#include "support/planes/planes.hpp"

namespace phonon {
namespace {

using Count = std::optional<std::uint64_t>;

template <class... Pieces>
[[noreturn]] void bad_manifest(const Pieces&... pieces) {
  wm::damaged(kManifestName, ": ", pieces...);
}

void expect(const json::Event& event, json::Kind kind, std::string_view key, const char* what) {
  if (event.kind != kind && event.kind != json::Kind::kEnd) bad_manifest(key, " is not ", what);
}
std::string text_of(const json::Event& event) {
  expect(event, json::Kind::kText, event.path.back(), "a string");
  return std::string(event.text);
}
std::uint64_t count_of(const json::Event& event, std::string_view key) {
  expect(event, json::Kind::kCount, key, "a whole number");
  return event.count;
}

/// One element of "files", while its keys arrive in any order.
class Draft {
 public:
  /// `path` leads from the element to the value.
  void visit(std::span<const std::string> path, const json::Event& event) {
    const std::string_view key = path[0];
    if (key == "path") path_ = text_of(event);
    if (key == "original_sha256") sha256_ = text_of(event);
    if (key == "original_bytes") size_ = count_of(event, key);
    if (key == "stored_bytes") stored_size_ = count_of(event, key);
    if (key != "transform") return;
    if (path.size() > 1) return visit_split(path.subspan(1), event);
    expect(event, json::Kind::kObject, key, "an object");
    is_split_ = true;
  }

  Row finish() {
    if (!path_) bad_manifest("a file has no path");
    if (!size_) refuse("it has no original_bytes");
    if (stored_size_.value_or(*size_) != *size_) refuse("stored_bytes is not original_bytes");
    Row row{*path_, *size_, digest(), std::nullopt};
    if (is_split_) row.split = split(row.size);
    return row;
  }

 private:
  template <class... Pieces>
  [[noreturn]] void refuse(const Pieces&... pieces) const {
    bad_manifest("file '", path_.value_or(""), "': ", pieces...);
  }

  void visit_split(std::span<const std::string> path, const json::Event& event) {
    const std::string_view key = path[0];
    if (key == "base") base_ = count_of(event, key);
    if (key == "payload_bytes") payload_size_ = count_of(event, key);
    if (key == "original_bytes") split_size_ = count_of(event, key);
    if (key != "plan") return;
    has_plan_ = true;
    if (path.size() > 2) {
      if (numbers_.size() <= 3) numbers_.push_back(count_of(event, "an item of a plan's entry"));
      return;
    }
    expect(event, json::Kind::kArray, "a plan or its entry", "a list");
    if (path.size() == 2 && event.kind == json::Kind::kEnd) {
      if (numbers_.size() != 3) bad_manifest("a plan's entry is not [start, end, itemsize]");
      plan_.push_back({numbers_[0], numbers_[1], numbers_[2]});
      numbers_.clear();
    }
  }

  [[nodiscard]] Digest digest() const {
    Digest bytes{};
    if (sha256_.size() != 2 * bytes.size() ||
        sha256_.find_first_not_of(kHexDigits) != std::string::npos) {
      refuse("original_sha256 is not 64 lower-case hex digits");
    }
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      bytes[i] = static_cast<std::uint8_t>(kHexDigits.find(sha256_[2 * i]) << 4 |
                                           kHexDigits.find(sha256_[2 * i + 1]));
    }
    return bytes;
  }

  Split split(std::uint64_t size) {
    if (!base_ || !has_plan_) refuse("its transform lacks base or plan");
    if (*base_ > size) refuse("base is ", *base_, ", past its ", size, " bytes");
    const std::uint64_t payload = size - *base_;
    if (split_size_.value_or(size) != size || payload_size_.value_or(payload) != payload) {
      refuse("the sizes in its transform disagree with original_bytes");
    }
    std::uint64_t done = 0;
    for (const auto& [start, end, width] : plan_) {
      if (start < done || end < start) refuse("its plan is out of order at ", start);
      if (end > payload) {
        refuse("it was truncated before packing: its plan expects ", end, " bytes of data, found ",
               payload);
      }
      if (width != 1 && !planes::is_width(width)) refuse("its plan has an itemsize of ", width);
      if ((end - start) % width != 0) refuse("its plan has a part of an item at ", start);
      done = end;
    }
    return {*base_, std::move(plan_)};
  }

  std::optional<std::string> path_;
  std::string sha256_;
  Count size_;
  Count stored_size_;
  bool is_split_ = false;
  Count base_;
  Count payload_size_;
  Count split_size_;
  bool has_plan_ = false;
  std::vector<Span> plan_;
  std::vector<std::uint64_t> numbers_;
};

class ManifestParser {
 public:
  void visit(const json::Event& event) {
    if (event.path.empty()) return expect(event, json::Kind::kObject, "the text", "an object");
    const std::string_view key = event.path[0];
    if (key == "release_format") format_ = text_of(event);
    if (key == "transform") transform_ = text_of(event);
    if (key == "files") visit_files(event);
  }

  std::vector<Row> finish() {
    if (format_ != kFormat && format_ != kOlderFormat) {
      bad_manifest("release_format is '", format_, "', not '", kFormat, "'");
    }
    if (transform_ != kTransform) bad_manifest("the transform '", transform_, "' is unknown");
    if (!has_files_) bad_manifest("it has no list of files");
    return std::move(rows_);
  }

 private:
  void visit_files(const json::Event& event) {
    has_files_ = true;
    if (event.path.size() == 1) return expect(event, json::Kind::kArray, "files", "a list");
    if (event.path.size() > 2) return draft_.visit(event.path.subspan(2), event);
    expect(event, json::Kind::kObject, "an item of files", "an object");
    if (event.kind != json::Kind::kEnd) return;
    if (rows_.size() == kMaxRows) bad_manifest("its files are past the limit of ", kMaxRows);
    rows_.push_back(draft_.finish());
    draft_ = {};
  }

  std::string format_;
  std::string transform_{kTransform};
  bool has_files_ = false;
  Draft draft_;
  std::vector<Row> rows_;
};

}  // namespace

std::vector<Row> parse_manifest(const wm::Source& source, wm::Extent text) {
  if (text.size > kMaxManifestSize) {
    bad_manifest("it has ", text.size, " bytes, past the limit of ", kMaxManifestSize);
  }
  ManifestParser parser;
  json::walk(source, text, kManifestName.data(),
             [&](const json::Event& event) { parser.visit(event); });
  return parser.finish();
}

}  // namespace phonon
