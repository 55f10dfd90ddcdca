// The spelling is that of Python's json.dumps with indent=2 and sort_keys=True.
#include "manifest.hpp"
#include "support/names/names.hpp"

namespace phonon {
namespace {

std::string hex_digits(std::uint32_t value, int count) {
  std::string out;
  for (int shift = 4 * (count - 1); shift >= 0; shift -= 4) out += kHexDigits[value >> shift & 15];
  return out;
}

std::string ascii_escape(std::uint32_t code) {
  constexpr std::string_view kSpecial = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  if (code >= 0x10000) {
    return ascii_escape(0xD7C0 + (code >> 10)) + ascii_escape(0xDC00 + (code & 0x3FF));
  }
  if (code < 0x7F) {
    const auto character = static_cast<char>(code);
    const std::size_t special = kSpecial.find(character);
    if (special != std::string_view::npos) return {'\\', kLetters[special]};
    if (code >= 0x20) return {character};
  }
  return "\\u" + hex_digits(code, 4);
}

/// Well-formed UTF-8 as a JSON string of printable ASCII.
std::string ascii_string(std::string_view text) {
  std::string out = "\"";
  while (!text.empty()) {
    const wm::Bytes bytes = wm::as_bytes(text).first(names::utf8_length(text));
    std::uint32_t code = bytes.size() == 1 ? bytes[0] : bytes[0] & (0x7FU >> bytes.size());
    for (const std::uint8_t byte : bytes.subspan(1)) code = code << 6 | (byte & 0x3FU);
    out += ascii_escape(code);
    text.remove_prefix(bytes.size());
  }
  return out + '"';
}

class Printer {
 public:
  explicit Printer(const std::function<void(std::string_view)>& sink) : sink_(sink) {}

  /// The key of an array's element is empty.
  void value(std::string_view key, std::string_view json) {
    std::string line = depth_ == 0 ? "" : wm::cat(first_ ? "\n" : ",\n", indent());
    if (!key.empty()) line += wm::cat('"', key, "\": ");
    sink_(line += json);
    first_ = false;
  }
  void number(std::string_view key, std::uint64_t count) { value(key, std::to_string(count)); }
  void text(std::string_view key, std::string_view utf8) { value(key, ascii_string(utf8)); }

  void open(std::string_view key, std::string_view bracket) {
    value(key, bracket);
    ++depth_;
    first_ = true;
  }
  void close(std::string_view bracket) {
    --depth_;
    sink_(first_ ? std::string(bracket) : wm::cat("\n", indent(), bracket));
    first_ = false;
  }

 private:
  [[nodiscard]] std::string indent() const { return std::string(2 * depth_, ' '); }

  const std::function<void(std::string_view)>& sink_;
  std::size_t depth_ = 0;
  bool first_ = true;
};

void print_original(Printer& out, const Row& row) {
  std::string digest;
  for (const std::uint8_t byte : row.sha256) digest += hex_digits(byte, 2);
  out.number("original_bytes", row.size);
  out.text("original_sha256", digest);
}

void print_row(Printer& out, const Row& row) {
  out.open("", "{");
  print_original(out, row);
  out.text("path", row.path);
  out.number("stored_bytes", row.size);
  if (row.split) {
    out.open("transform", "{");
    out.number("base", row.split->base);
    print_original(out, row);
    out.number("payload_bytes", row.size - row.split->base);
    out.open("plan", "[");
    for (const Span& span : row.split->plan) {
      out.open("", "[");
      for (const std::uint64_t number : {span.start, span.end, span.width}) out.number("", number);
      out.close("]");
    }
    out.close("]");
    out.close("}");
  }
  out.close("}");
}

}  // namespace

void print_manifest(const Release& release, std::span<const Row> rows,
                    const std::function<void(std::string_view)>& sink) {
  Printer out(sink);
  out.open("", "{");
  out.open("compression", "{");
  out.text("codec", "zstd");
  out.value("level", std::to_string(release.level));
  out.close("}");
  out.open("files", "[");
  for (const Row& row : rows) print_row(out, row);
  out.close("]");
  out.text("profile", release.profile);
  out.text("release_format", kFormat);
  out.text("transform", kTransform);
  out.close("}");
  sink("\n");
}

}  // namespace phonon
