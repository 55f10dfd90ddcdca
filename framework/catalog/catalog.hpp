// What is known of an input without reading its payload: files, tensors and attributes.
#pragma once

#include <deque>
#include <memory>
#include <memory_resource>
#include <optional>
#include <set>

#include "base/hash.hpp"
#include "base/text.hpp"

namespace weightmill {

struct FileEntry {
  std::string path;
  u64 size = 0;
  std::uint32_t flags = 0;
  std::string reader = {};
  std::optional<Digest> sha256 = {};

  [[nodiscard]] wm::File view() const;
};

/// Its C strings and spans belong to the catalog.
struct TensorEntry {
  std::string name;
  Type type;
  const char* label;
  std::span<const u64> shape;
  std::span<const u64> strides;
  std::span<const wm::Part> parts;
  u64 file;
  std::uint32_t flags;
  bool set_aside;

  [[nodiscard]] wm::Tensor view() const;
  /// Of all its parts.
  [[nodiscard]] u64 size() const;
};

struct AttributeEntry {
  std::string key;
  std::string value;
  u64 file;

  [[nodiscard]] wm::Attribute view() const { return {key, value, file}; }
};

/// Everything enters through the add functions, which refuse what is invalid or past a limit,
/// whether a reader or an archive says it. Entries never move.
class Catalog {
 public:
  Catalog() = default;
  Catalog(Catalog&&) = default;
  Catalog& operator=(Catalog&&) = default;

  u64 add_file(FileEntry file);
  void add_tensor(const wm::Tensor& tensor, bool set_aside = false);
  void add_attribute(const wm::Attribute& attribute);
  /// Adds those files of `other` that `keep` marks, with their tensors and attributes.
  void add_from(const Catalog& other, const std::vector<bool>& keep);

  /// Fails if two files have one path, or if one's path leads through another.
  void check_paths_distinct() const;
  /// "file 'a', tensor 'b'" for the bytes at a place.
  [[nodiscard]] std::string describe_place(u64 file, u64 offset) const;
  /// Without the empty folders.
  [[nodiscard]] u64 file_count() const;
  [[nodiscard]] u64 total_bytes() const { return total_bytes_; }

  std::deque<FileEntry> files;
  std::deque<TensorEntry> tensors;
  std::deque<AttributeEntry> attributes;

 private:
  const char* intern(const char* text);
  Type intern(const Type& type);
  /// A copy that lasts as long as the catalog, without the overhead of an allocation of its own.
  template <class Item>
  std::span<Item> keep_copy(std::span<const Item> items);

  /// Where a part starts. Only messages need these, so the first one sorts them.
  struct Start {
    std::pair<u64, u64> place;
    u64 tensor;
  };

  mutable std::vector<Start> starts_;
  mutable u64 sorted_tensors_ = 0;
  std::set<std::string, std::less<>> names_;
  std::unique_ptr<std::pmr::monotonic_buffer_resource> copies_;
  u64 total_bytes_ = 0;
};

/// Fails unless the path stays inside the folder that it is joined to.
void check_relative_path(std::string_view path);

}  // namespace weightmill
