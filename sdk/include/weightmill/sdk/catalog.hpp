// Files, tensors and attributes, as readers describe them and as views and writers see them.
// These types point at memory and own none.
#pragma once

#include <weightmill/sdk/source.hpp>

namespace wm {

using Range = wm_range;

struct File {
  std::string_view path = {};
  std::uint64_t size = 0;
  std::uint32_t flags = 0;  ///< WM_FILE_EXECUTABLE, WM_FILE_FOLDER
  Bytes sha256 = {};        ///< 32 bytes, or none while unknown
  const char* reader = "";
};

using Part = wm_part;

/// See wm_tensor.
struct Tensor {
  std::string_view name = {};
  Type type = kBytes;
  std::span<const std::uint64_t> shape = {};
  std::span<const Part> parts = {};
  std::span<const std::uint64_t> strides = {};
  const char* label = nullptr;
  std::uint32_t flags = 0;
  std::uint64_t file = 0;
};

struct Attribute {
  std::string_view key = {};
  std::string_view value = {};
  std::uint64_t file = 0;
};

/// The product of a shape.
inline std::uint64_t item_count(std::span<const std::uint64_t> shape) {
  for (const std::uint64_t extent : shape) {
    if (extent == 0) return 0;
  }
  std::uint64_t count = 1;
  for (const std::uint64_t extent : shape) count = checked_mul(count, extent);
  return count;
}

/// The bytes in one row of a row-major tensor, or 0 if it has no rows of whole blocks. A row is
/// the last dimension, or all but the first when the last is short, as a convolution's is.
inline std::uint64_t row_bytes(const Type& type, std::span<const std::uint64_t> shape) {
  constexpr std::uint64_t kShortRow = 32;
  if (shape.size() < 2 || type.block_items == 0 || item_count(shape) == 0) return 0;
  const std::uint64_t items =
      shape.back() < kShortRow ? item_count(shape.subspan(1)) : shape.back();
  return items % type.block_items == 0 ? checked_mul(items / type.block_items, type.block_bytes)
                                       : 0;
}

inline File from_abi(const wm_file& file) {
  return {from_abi(file.path), file.size, file.flags,
          file.sha256 != nullptr ? Bytes(file.sha256, 32) : Bytes(), file.reader};
}
inline wm_file to_abi(const File& file) {
  return {sizeof(wm_file),
          file.flags,
          to_abi(file.path),
          file.size,
          file.sha256.size() == 32 ? file.sha256.data() : nullptr,
          file.reader};
}

inline Tensor from_abi(const wm_tensor& tensor) {
  return {from_abi(tensor.name),
          tensor.type,
          {tensor.shape, tensor.rank},
          {tensor.parts, tensor.part_count},
          {tensor.strides, tensor.strides != nullptr ? tensor.rank : 0},
          tensor.label,
          tensor.flags,
          tensor.file};
}
inline wm_tensor to_abi(const Tensor& tensor) {
  if (!tensor.strides.empty() && tensor.strides.size() != tensor.shape.size()) {
    fail(WM_FAULT, "a tensor needs one stride for each dimension");
  }
  return {sizeof(wm_tensor),
          tensor.flags,
          static_cast<std::uint32_t>(tensor.shape.size()),
          static_cast<std::uint32_t>(tensor.parts.size()),
          to_abi(tensor.name),
          tensor.type,
          tensor.label,
          tensor.shape.data(),
          tensor.strides.empty() ? nullptr : tensor.strides.data(),
          tensor.parts.data(),
          tensor.file};
}

inline Attribute from_abi(const wm_attribute& attribute) {
  return {from_abi(attribute.key), from_abi(attribute.value), attribute.file};
}
inline wm_attribute to_abi(const Attribute& attribute) {
  return {sizeof(wm_attribute), to_abi(attribute.key), to_abi(attribute.value), attribute.file};
}

/// What the getters return stays valid for the whole call.
class Catalog {
 public:
  Catalog(wm_call* call, const wm_catalog* catalog) : call_(call), catalog_(catalog) {}

  [[nodiscard]] std::uint64_t file_count() const { return catalog_->file_count; }
  [[nodiscard]] std::uint64_t tensor_count() const { return catalog_->tensor_count; }
  [[nodiscard]] std::uint64_t attribute_count() const { return catalog_->attribute_count; }
  [[nodiscard]] File file(std::uint64_t index) const {
    return from_abi(get(catalog_->file, index));
  }
  [[nodiscard]] Tensor tensor(std::uint64_t index) const {
    return from_abi(get(catalog_->tensor, index));
  }
  [[nodiscard]] Attribute attribute(std::uint64_t index) const {
    return from_abi(get(catalog_->attribute, index));
  }
  /// Since 1.1. The bytes of a file.
  [[nodiscard]] Source source(std::uint64_t file) const {
    detail::require_1_1(call_);
    return {call_, catalog_, file, get(catalog_->file, file)};
  }

 private:
  template <class Struct>
  Struct get(wm_status (*getter)(wm_call*, std::uint64_t, Struct*), std::uint64_t index) const {
    auto value = detail::sized_struct<Struct>();
    detail::check(getter(call_, index, &value));
    return value;
  }

  wm_call* call_;
  const wm_catalog* catalog_;
};

}  // namespace wm
