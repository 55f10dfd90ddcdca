#include "support/ustar/ustar.hpp"

#include <algorithm>
#include <charconv>
#include <numeric>

namespace ustar {
namespace {

struct Field {
  std::size_t offset;
  std::size_t size;
};
constexpr Field kName{0, 100};
constexpr Field kMode{100, 8};
constexpr Field kOwner{108, 8};
constexpr Field kGroup{116, 8};
constexpr Field kSize{124, 12};
constexpr Field kTime{136, 12};
constexpr Field kChecksum{148, 8};
constexpr Field kKind{156, 1};
constexpr Field kMagic{257, 6};
constexpr Field kVersion{263, 2};

void put_text(Block& block, Field field, std::string_view text) {
  wm::copy(wm::as_bytes(text), wm::Buffer(block).subspan(field.offset, field.size));
}

void put_octal(Block& block, Field field, std::uint64_t value) {
  block[field.offset + field.size - 1] = 0;
  for (std::size_t digit = field.size - 1; digit-- > 0; value /= 8) {
    block[field.offset + digit] = static_cast<std::uint8_t>('0' + value % 8);
  }
}

Block make_header(std::string_view name, std::uint64_t size, std::string_view kind, unsigned mode) {
  Block block{};
  put_text(block, kName, name);
  put_octal(block, kMode, mode);
  put_octal(block, kOwner, 0);
  put_octal(block, kGroup, 0);
  put_octal(block, kSize, size);
  put_octal(block, kTime, 0);
  put_text(block, kKind, kind);
  put_text(block, kMagic, "ustar");
  put_text(block, kVersion, "00");
  // The sum counts its own field as spaces, and the last of them stays.
  put_text(block, kChecksum, "        ");
  put_octal(block, {kChecksum.offset, kChecksum.size - 1},
            std::accumulate(block.begin(), block.end(), 0U));
  return block;
}

/// "LENGTH key=value\n", where the length counts its own digits.
std::string pax_record(std::string_view key, std::string_view value) {
  const std::string rest = wm::cat(" ", key, "=", value, "\n");
  std::size_t length = rest.size();
  while (length != rest.size() + std::to_string(length).size()) ++length;
  return wm::cat(length, rest);
}

/// What a reader without PAX gets: "?" for each character outside ASCII, cut to fit.
std::string plain_name(std::string_view name) {
  std::string plain;
  for (const std::uint8_t byte : wm::as_bytes(name)) {
    if (byte < 0x80) plain += static_cast<char>(byte);
    if (byte >= 0xC0) plain += '?';
  }
  return plain.substr(0, kName.size);
}

}  // namespace

Block header(std::string_view name, std::uint64_t size) {
  return make_header(name, size, "0", 0644);
}

std::optional<std::uint64_t> size_if_header(const Block& block, std::string_view name) {
  const std::string_view digits = wm::as_text(block).substr(kSize.offset, kSize.size - 1);
  std::uint64_t size = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), size, 8);
  if (block != header(name, size)) return std::nullopt;
  return size;
}

void Output::begin(std::string_view name, std::uint64_t size) {
  pad();
  const std::string plain = plain_name(name);
  std::string records;
  if (plain != name) records += pax_record("path", name);
  if (size > kMaxPlainSize) records += pax_record("size", std::to_string(size));
  if (!records.empty()) {
    write(make_header("././@PaxHeader", records.size(), "x", 0));
    write(wm::as_bytes(records));
    pad();
  }
  write(header(plain, size > kMaxPlainSize ? 0 : size));
}

void Output::write(wm::Bytes bytes) {
  if (!bytes.empty()) writing_.write(bytes);
  position_ += bytes.size();
}

void Output::write_kept(std::uint64_t count, std::uint64_t size) {
  writing_.write_kept(count);
  position_ += size;
}

void Output::pad(std::uint64_t unit) {
  write(std::vector<std::uint8_t>(round_up(position_, unit) - position_));
}

void Output::end() {
  pad();
  write(std::vector<std::uint8_t>(kEndMarkerSize));
}

}  // namespace ustar
