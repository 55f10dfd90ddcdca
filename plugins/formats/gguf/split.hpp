#pragma once

#include <weightmill/sdk/reader.hpp>

#include <map>
#include <optional>

namespace gguf {

/// The split models of one input.
class Splits {
 public:
  /// If `path` names a part of a split model, checks that the model is whole.
  void check(std::string_view path, const wm::Linking& linking);

 private:
  struct PartName;

  /// What a file's header says, and what the file holds.
  struct Facts {
    std::optional<std::uint64_t> index;  ///< From 0.
    std::uint64_t count = 0;
    std::optional<std::uint64_t> tensors_in_set;
    std::uint64_t tensors = 0;
  };

  /// Reads only what the catalog has gained since the last call.
  Facts facts_of(std::uint64_t file, const wm::Catalog& catalog);
  void check_set(const PartName& name, const wm::Linking& linking);

  std::map<std::uint64_t, Facts> facts_;
  std::uint64_t attributes_seen_ = 0;
  std::uint64_t tensors_seen_ = 0;
};

}  // namespace gguf
