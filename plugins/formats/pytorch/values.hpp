// The objects of a pickle that this reader understands: torch's tensors, and scalars.
#pragma once

#include <weightmill/sdk/catalog.hpp>

#include <optional>

#include "pickle.hpp"

namespace pytorch {

/// A tensor as a window on a storage. The offset and strides count items.
struct StorageView {
  std::string_view storage_key;
  wm::Type type;
  std::uint64_t offset;
  std::vector<std::uint64_t> shape;
  std::vector<std::uint64_t> strides;
};

/// A dense tensor or parameter of a known dtype. Errors call it `name`.
std::optional<StorageView> as_tensor(const pickle::Object& object, std::string_view name);

/// A bool, number or string, of Python or NumPy, as text.
std::optional<std::string> as_scalar(const pickle::Object& object);

/// "module.name" of what made the object, or "" if no call did.
std::string_view maker(const pickle::Object& object);

}  // namespace pytorch
