// A split model is NAME-00001-of-0000N.gguf and its siblings. The first part checks the whole set,
// so the others only need to find the first.
#include "formats/gguf/split.hpp"

#include <charconv>
#include <map>
#include <optional>

#include "support/names/names.hpp"

namespace gguf {
namespace {

std::optional<std::uint64_t> parse_number(std::string_view text) {
  std::uint64_t number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  return stop == end && error == std::errc() ? std::optional(number) : std::nullopt;
}

std::string five_digits(std::uint64_t number) { return wm::cat(100000 + number).substr(1); }

struct PartName {
  std::string_view stem;
  std::uint64_t number;  ///< From 1.
  std::uint64_t count;

  [[nodiscard]] std::string sibling(std::uint64_t other) const {
    return wm::cat(stem, "-", five_digits(other), "-of-", five_digits(count), ".gguf");
  }
};

std::optional<PartName> parse_part_name(std::string_view path) {
  constexpr std::size_t kSuffix = std::string_view("-00001-of-00002.gguf").size();
  const std::string_view name = names::base(path);
  if (name.size() < kSuffix) return std::nullopt;
  const std::string_view suffix = name.substr(name.size() - kSuffix);
  const PartName part{name.substr(0, name.size() - kSuffix),
                      parse_number(suffix.substr(1, 5)).value_or(0),
                      parse_number(suffix.substr(10, 5)).value_or(0)};
  const bool is_part = part.number != 0 && part.sibling(part.number) == name;
  return is_part ? std::optional(part) : std::nullopt;
}

/// What a part's header says.
struct Claims {
  std::optional<std::uint64_t> index;  ///< From 0.
  std::uint64_t count = 0;
  std::optional<std::uint64_t> tensors;
};

/// By file, for each file that has any of the keys.
std::map<std::uint64_t, Claims> read_claims(const wm::Catalog& catalog) {
  std::map<std::uint64_t, Claims> claims;
  for (std::uint64_t i = 0; i < catalog.attribute_count(); ++i) {
    const auto [key, value, kind, file] = catalog.attribute(i);
    if (key == "split.no") claims[file].index = parse_number(value);
    if (key == "split.count") claims[file].count = parse_number(value).value_or(0);
    if (key == "split.tensors.count") claims[file].tensors = parse_number(value);
  }
  return claims;
}

[[noreturn]] void refuse_missing(const PartName& name, std::uint64_t number) {
  wm::damaged("part ", number, " of ", name.count,
              " of the split model is missing: ", name.sibling(number));
}

void check_set(const PartName& name, const wm::Linking& linking) {
  std::vector<std::uint64_t> files;
  for (std::uint64_t number = 1; number <= name.count; ++number) {
    files.push_back(number == 1 ? linking.file() : linking.find(name.sibling(number)));
  }
  const wm::Catalog catalog = linking.catalog();
  std::map<std::uint64_t, Claims> claims = read_claims(catalog);
  const Claims first = claims[linking.file()];
  if (first.count < 2) return;  // Merging leaves a count of 0 behind.

  for (std::uint64_t number = 1; number <= name.count; ++number) {
    const std::uint64_t file = files[number - 1];
    if (file == WM_FILE_NOT_WANTED) continue;
    if (file == WM_FILE_MISSING) refuse_missing(name, number);
    if (claims[file].index != number - 1 || claims[file].count != name.count) {
      wm::damaged("split.no and split.count of ", name.sibling(number),
                  " do not say that it is part ", number, " of ", name.count);
    }
  }

  std::sort(files.begin(), files.end());
  if (!first.tensors || std::binary_search(files.begin(), files.end(), WM_FILE_NOT_WANTED)) return;
  std::uint64_t found = 0;
  for (std::uint64_t i = 0; i < catalog.tensor_count(); ++i) {
    if (std::binary_search(files.begin(), files.end(), catalog.tensor(i).file)) ++found;
  }
  if (found != *first.tensors) {
    wm::damaged("split.tensors.count is ", *first.tensors, ", but the parts hold ", found,
                " tensors");
  }
}

}  // namespace

void check_split(std::string_view path, const wm::Linking& linking) {
  const std::optional<PartName> name = parse_part_name(path);
  if (!name) return;
  if (name->number == 1) return check_set(*name, linking);
  if (linking.find(name->sibling(1)) == WM_FILE_MISSING &&
      read_claims(linking.catalog())[linking.file()].count > 1) {
    refuse_missing(*name, 1);
  }
}

}  // namespace gguf
