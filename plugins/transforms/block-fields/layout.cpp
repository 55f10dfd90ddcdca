#include "transforms/block-fields/layout.hpp"

#include <charconv>

#include "support/ggml/types.hpp"

namespace block_fields {
namespace {

[[noreturn]] void refuse(std::string_view word, std::string_view why) {
  wm::fail(WM_USAGE, "the field '", word, "' of the layout ", why);
}

wm::Type parse_type(std::string_view word, std::string_view name) {
  std::string known;
  for (const ggml::Coding& coding : ggml::kCodings) {
    for (const bool big_endian : {false, true}) {
      if (wm::is(coding.in_order(big_endian), name)) return coding.in_order(big_endian);
    }
    known += wm::cat(" ", coding.type.name);
  }
  refuse(word, "has an unknown type; the types are" + known);
}

Field parse_field(std::string_view word) {
  const std::size_t colon = word.find(':');
  if (colon == 0 || colon >= word.size() - 1) {
    refuse(word, "is not NAME:TYPE, NAME:TYPE*COUNT or NAME:BYTES");
  }
  Field field{std::string(word.substr(0, colon)), wm::kBytes, 0};
  std::string_view number = word.substr(colon + 1);
  if (number[0] < '0' || number[0] > '9') {
    const std::size_t star = number.find('*');
    field.type = parse_type(word, number.substr(0, star));
    number = star == std::string_view::npos ? "1" : number.substr(star + 1);
  }
  std::uint32_t count = 0;
  const char* const end = number.data() + number.size();
  const bool is_number = std::from_chars(number.data(), end, count).ptr == end;
  field.size = std::size_t{count} * field.type.block_bytes;
  if (!is_number || field.size == 0 || field.size > kMaxFieldBytes) {
    refuse(word, wm::cat("needs a size from 1 to ", kMaxFieldBytes, " bytes"));
  }
  return field;
}

}  // namespace

std::vector<Field> known_layout(const wm::Type& type) {
  const auto [layout, big_endian] = ggml::match(type);
  std::vector<Field> fields;
  if (layout == nullptr || type.block_items == 1) return fields;
  for (const ggml::Field& field : layout->fields()) {
    fields.push_back({field.name, field.coding.in_order(big_endian), field.size});
  }
  return fields;
}

std::vector<Field> parse_layout(std::string_view text) {
  constexpr std::string_view kSeparators = " ,\t\r\n";
  std::vector<Field> fields;
  for (std::size_t at = text.find_first_not_of(kSeparators); at != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(kSeparators, at);
    const std::string_view word = text.substr(at, end - at);
    Field field = parse_field(word);
    for (const Field& earlier : fields) {
      if (earlier.name == field.name) refuse(word, "repeats a name");
    }
    if (fields.size() == kMaxFields) refuse(word, wm::cat("is past the limit of ", kMaxFields));
    fields.push_back(std::move(field));
    at = text.find_first_not_of(kSeparators, end);
  }
  if (fields.empty()) wm::fail(WM_USAGE, "the layout has no fields");
  return fields;
}

}  // namespace block_fields
