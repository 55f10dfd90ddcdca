#include "json.hpp"

#include <nlohmann/json.hpp>

#include "support/names/names.hpp"

namespace json {
namespace {

constexpr std::size_t kMaxDepth = 64;

std::string hex(char byte) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  return {kDigits[(byte >> 4) & 15], kDigits[byte & 15]};
}

bool is_control(char byte) { return static_cast<std::uint8_t>(byte) < 0x20; }

/// The text of a range, a block at a time. A file is whole even if a name in it has a raw control
/// character or a byte outside UTF-8. The parser refuses both, so it is shown the first as an
/// escape and the second as the four characters \xNN.
class Text {
 public:
  Text(const wm::Source& source, wm_extent range) : source_(source), unread_(range) { refill(); }

  [[nodiscard]] bool done() const { return position_ == block_.size(); }
  [[nodiscard]] char peek() const { return block_[position_]; }
  void advance() {
    if (++position_ == block_.size()) refill();
  }

 private:
  void refill() {
    constexpr std::uint64_t kBlock = std::uint64_t{64} << 10;
    constexpr std::uint64_t kCharacterTail = 3;
    const auto bytes =
        source_.read(unread_.offset, std::min(unread_.size, kBlock + kCharacterTail));
    const std::string_view raw = wm::as_text(bytes);
    block_.clear();
    position_ = 0;
    std::size_t used = 0;
    while (used < std::min(raw.size(), kBlock)) used += append(raw.substr(used));
    unread_ = {unread_.offset + used, unread_.size - used};
  }

  /// Appends the first character of `raw` and returns its length there.
  std::size_t append(std::string_view raw) {
    const char first = raw[0];
    const std::size_t length = names::utf8_length(raw);
    if (in_string_ && length == 0) {
      block_ += "\\\\x" + hex(first);
    } else if (in_string_ && is_control(first)) {
      block_ += "\\u00" + hex(first);
    } else if (length > 1) {
      block_ += raw.substr(0, length);
    } else {
      block_ += first;
    }
    if (first == '"' && !escaped_) in_string_ = !in_string_;
    escaped_ = first == '\\' && !escaped_;
    return std::max<std::size_t>(length, 1);
  }

  wm::Source source_;
  wm_extent unread_;
  std::string block_;
  std::size_t position_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

/// As much of an input iterator as the parser uses. Every iterator equals the end, or none does.
struct TextIterator {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = char;

  char operator*() const { return text->peek(); }
  TextIterator& operator++() {
    text->advance();
    return *this;
  }
  bool operator==(const TextIterator& /*end*/) const { return text->done(); }

  Text* text;
};

/// nlohmann's SAX interface.
class Events {
 public:
  Events(const char* what, const Visitor& visit) : what_(what), visit_(visit) {}

  bool null() { return emit(Kind::kNull); }
  bool boolean(bool /*value*/) { return emit(Kind::kOther); }
  bool number_integer(std::int64_t /*negative*/) { return emit(Kind::kOther); }
  bool number_unsigned(std::uint64_t value) { return emit(Kind::kCount, {}, value); }
  bool number_float(double /*value*/, const std::string& /*text*/) { return emit(Kind::kOther); }
  bool string(const std::string& text) { return emit(Kind::kText, text); }
  bool binary(const nlohmann::json::binary_t& /*bytes*/) { return emit(Kind::kOther); }
  bool start_object(std::size_t /*size*/) { return open(Kind::kObject); }
  bool start_array(std::size_t /*size*/) { return open(Kind::kArray); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool key(const std::string& text) {
    path_.back() = text;
    return true;
  }
  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const std::exception& error) const {
    // The library's sentence reads "[id] where - cause; last read: 'text of any length'".
    std::string_view cause = error.what();
    cause = cause.substr(0, std::min(cause.find("; last read"), cause.find(" parsing '")));
    const std::size_t dash = cause.find(" - ");
    cause.remove_prefix((dash != std::string_view::npos ? dash + 1 : cause.find(']')) + 2);
    wm::damaged(what_, " is not valid JSON near its byte ", position, ": ", cause);
  }

 private:
  bool emit(Kind kind, std::string_view text = {}, std::uint64_t count = 0) {
    visit_({path_, kind, text, count});
    return true;
  }
  bool open(Kind kind) {
    if (path_.size() == kMaxDepth) wm::damaged(what_, " nests deeper than ", kMaxDepth, " levels");
    emit(kind);
    path_.emplace_back();
    return true;
  }
  bool close() {
    path_.pop_back();
    return emit(Kind::kEnd);
  }

  const char* what_;
  const Visitor& visit_;
  std::vector<std::string> path_;
};

}  // namespace

void walk(const wm::Source& source, wm_extent range, const char* what, const Visitor& visit) {
  Text text(source, range);
  Events events(what, visit);
  nlohmann::json::sax_parse(TextIterator{&text}, TextIterator{&text}, &events);
}

std::string quote(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    if (is_control(c)) {
      out += "\\u00" + hex(c);
    } else {
      out += c;
    }
  }
  return out + '"';
}

}  // namespace json
