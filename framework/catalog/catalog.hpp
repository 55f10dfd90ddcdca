// What is known of an input without reading its payload: files, tensors and attributes.
#pragma once

#include <deque>
#include <memory>
#include <memory_resource>
#include <optional>
#include <set>

#include "base/hash.hpp"
#include "base/traits.hpp"

namespace weightmill {

/// What describing a file came to besides its tensors and attributes. An archive stores it, so that
/// readers who would only say the same need not see the file again.
struct Verdict {
  struct Omitted {
    std::string tensor;
    std::string cause;
  };

  std::uint32_t judges = 0;  ///< A hash of who gave it. 0 if it holds for nobody.
  std::vector<Omitted> omitted = {};
};

struct FileEntry {
  std::string path;
  u64 size = 0;
  std::uint32_t flags = 0;
  std::string reader = {};
  std::optional<Digest> sha256 = {};
  Verdict verdict = {};

  [[nodiscard]] wm::File view() const;
};

/// A tensor's place in the model.
enum class Standing : std::uint8_t {
  kPlain,  ///< In it, under its own name.
  kRival,  ///< In it, but of a weight set that lost the plain names.
  kAside,  ///< Left out.
  kHidden  ///< Only typed bytes, which nobody misses.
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
  Standing standing;

  [[nodiscard]] wm::Tensor view() const;
  /// Of all its parts.
  [[nodiscard]] u64 size() const;
};

/// A tensor that is put together from others. Its one part lies in no file.
struct TiledEntry : TensorEntry {
  struct Tile {
    u64 tensor;
    std::vector<u64> start;
  };

  std::vector<Tile> tiles;
};

/// Weights that the model goes without.
struct Omission {
  u64 file;
  std::string tensor;  ///< Empty for all of a file's.
  std::string cause;
  bool is_hole = false;          ///< The model's own weight set is incomplete without them.
  std::string absent_path = {};  ///< Of a file that the set of `file` lacks.
};

struct AttributeEntry {
  std::string key;
  std::string value;
  u64 file;

  [[nodiscard]] wm::Attribute view() const { return {key, value, file}; }
};

/// Everything enters through the add functions, which refuse what is invalid or past a limit,
/// whether a reader or an archive says it. Adding moves no entry.
class Catalog {
 public:
  Catalog() = default;
  Catalog(Catalog&&) = default;
  Catalog& operator=(Catalog&&) = default;

  u64 add_file(FileEntry file);
  void add_tensor(const wm::Tensor& tensor, Standing standing = Standing::kPlain);
  /// Fails unless the tiles cover the tensor exactly once.
  void add_tiled(const wm::Tensor& tensor, std::vector<TiledEntry::Tile> tiles);
  void add_omission(Omission omission);
  void add_attribute(const wm::Attribute& attribute);
  /// Adds those files of `other` that `keep` marks, with all that is said of them.
  void add_from(const Catalog& other, const std::vector<bool>& keep);
  /// Removes the first `tensor_count` tensors and `attribute_count` attributes where their file is
  /// marked, and puts the rest in the order of the files. There must be no tiled tensors yet.
  void forget_earlier(const std::vector<bool>& marked, u64 tensor_count, u64 attribute_count);

  /// Calls `visit` with each of `tensors`, then each of `tiled`.
  template <class Self, class Visit>
  static void for_each_tensor(Self& catalog, const Visit& visit) {
    for (auto& tensor : catalog.tensors) visit(tensor);
    for (auto& tensor : catalog.tiled) visit(tensor);
  }

  /// Fails if two files have one path, or if one's path leads through another.
  void check_paths_distinct() const;
  /// "file 'a', tensor 'b'" for the bytes at a place.
  [[nodiscard]] std::string describe_place(u64 file, u64 offset) const;
  /// Without the empty folders.
  [[nodiscard]] u64 file_count() const;
  /// Without the hidden ones.
  [[nodiscard]] u64 tensor_count() const;
  [[nodiscard]] u64 total_bytes() const { return total_bytes_; }

  std::deque<FileEntry> files;
  std::deque<TensorEntry> tensors;
  std::deque<AttributeEntry> attributes;
  TraitsByPath traits;  ///< Of the files and the folders on their paths, if they are preserved.
  // No manifest holds these two. They follow from the files' verdicts and from linking.
  std::deque<TiledEntry> tiled;
  std::deque<Omission> omissions;

 private:
  TensorEntry checked_entry(const wm::Tensor& tensor, u64 file_size);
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

}  // namespace weightmill
