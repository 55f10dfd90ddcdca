// A base model, which lends its tensors as context to the chunks of a related one.
#pragma once

#include "model/tensors/tensor_set.hpp"

namespace weightmill {

class BaseModel : public Lender {
 public:
  BaseModel(Names paths, Input input, Host& host);

  /// The tensor with the same name, give or take a model's prefix, the same type, and the same
  /// shape but for its first dimension, which grows with a vocabulary. Where several files have the
  /// name, the one at the tensor's own `path` comes first.
  [[nodiscard]] std::optional<u64> counterpart(const TensorEntry& tensor,
                                               std::string_view path) const;

  /// The tensors of this name, in order of precedence.
  [[nodiscard]] std::span<const u64> namesakes(std::string_view name) const;
  /// The most references that reading a tensor follows, one behind another.
  [[nodiscard]] u64 depth_of(u64 tensor) const;

  /// Takes the range from whichever tensor of its name has its checksum.
  void lend(const LentRange& range, const Borrower& borrower, Buffer into,
            Workspace& workspace) const override;
  [[nodiscard]] u64 chain_length() const override { return chain_length_; }
  [[nodiscard]] u64 nesting_memory() const override { return nesting_memory_; }

  [[nodiscard]] std::vector<bool> files_with_tensors() const;
  /// People delete what they have packed. These are the marked files that are also in `sources`.
  [[nodiscard]] Names files_among(const Input& sources, const std::vector<bool>& files) const;

  [[nodiscard]] const Names& paths() const { return paths_; }
  [[nodiscard]] const Input& input() const { return input_; }
  [[nodiscard]] const TensorSet& tensors() const { return tensors_; }

 private:
  /// Numbers in `tensors_`, in order of precedence.
  using Tensors = std::vector<u64>;
  struct Namesakes {
    Tensors tensors;
    mutable std::atomic<u64> last_lender = 0;  ///< Its place among them.
  };

  [[nodiscard]] std::optional<u64> likeliest(const Tensors& namesakes,
                                             const Borrower& borrower) const;

  const Registry& registry_;
  Names paths_;
  Input input_;
  TensorSet tensors_;
  u64 chain_length_ = 0;
  u64 nesting_memory_;
  std::unordered_map<std::string_view, Namesakes> by_name_;
  /// By name, and by what is left of it without a prefix. Fuller names come first.
  std::unordered_map<std::string_view, Tensors> by_ending_;
  std::map<std::pair<std::string_view, std::string_view>, u64> by_path_and_name_;
};

/// A sentence about one of files_among().
std::string base_among_sources(const std::string& name);

/// Gives an input's archives their base.
void attach_base(Input& input, const std::shared_ptr<const BaseModel>& base);
/// Fails unless every archive has its plugins and its base.
void require_decodable(const Input& input, BaseCheck check, Run& run);

}  // namespace weightmill
