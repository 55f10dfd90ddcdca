// Finds the weights that are stored as codes, with their scales in a sibling tensor. Only the names
// tie the two together.
#pragma once

#include <weightmill/sdk/catalog.hpp>

#include <map>
#include <optional>

namespace scaled_weights {

enum class Form {
  kFloats,        ///< FP8 or FP4. Bytes are FP4 too if their scales are E8M0.
  kFloatsOrInt8,  ///< The same, or INT8 with float scales.
  kPacked,        ///< compressed-tensors: integers in I32 words, or FP4 in bytes.
  kBlocks,        ///< gpt-oss: MXFP4, with an axis for the 16 bytes of a block.
  kExpertBlocks,  ///< The same, where the model wants each expert's matrix transposed.
  kOther
};

/// How the names of the codes and of the scales end, after the stem that they share.
struct Spelling {
  std::string_view codes;
  std::string_view scales;
  Form form;
  std::string_view scheme = {};  ///< What a form of kOther is called.
};

/// All that are known. The first that fits a tensor counts.
std::span<const Spelling> spellings();

struct Weight {
  std::uint64_t codes;
  std::uint64_t scales;
  const Spelling* spelling;
  std::string_view name;  ///< What it is called once it is scaled.
};

class Finder {
 public:
  explicit Finder(const wm::Catalog& catalog);

  /// Those whose codes are in the model. Their scales may be hidden.
  [[nodiscard]] const std::vector<Weight>& weights() const { return weights_; }
  /// Hidden tensors count too, here and below.
  [[nodiscard]] std::optional<std::uint64_t> find(std::string_view name) const;
  [[nodiscard]] std::vector<std::uint64_t> starting_with(std::string_view prefix) const;

 private:
  std::map<std::string_view, std::uint64_t> by_name_;
  std::vector<Weight> weights_;
};

/// "'a'" or "'a' and 2 more".
std::string first_and_rest(std::string_view first, std::uint64_t count);

/// For whatever converts values and applies no scales: warns if the model has such weights, or
/// FP8 matrices that may be.
void warn_if_unscaled(const wm::Catalog& catalog, const wm::Call& call);

}  // namespace scaled_weights
