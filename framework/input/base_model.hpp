// A base model, which lends its tensors as context to the chunks of a related one.
#pragma once

#include "input/tensor_set.hpp"

namespace weightmill {

class BaseModel : public Lender {
 public:
  /// Null if there are no paths.
  static std::shared_ptr<const BaseModel> open(const Names& paths, Run& run);

  BaseModel(Names paths, Input input, Host& host);

  /// The tensor with the same name, give or take a model's prefix, the same type, and the same
  /// shape but for its first dimension, which grows with a vocabulary. Null if there is none.
  /// Where several files have the name, the one at the tensor's own `path` comes first.
  [[nodiscard]] const TensorEntry* counterpart(const TensorEntry& tensor,
                                               std::string_view path) const;

  /// Reads the ranges one after another.
  void read(std::span<const LentRange> ranges, Buffer into, Workspace& workspace) const;
  void lend(const Loan& loan, Buffer into, Workspace& workspace) const override;

  [[nodiscard]] const Names& paths() const { return paths_; }
  [[nodiscard]] const Input& input() const { return input_; }
  [[nodiscard]] const TensorSet& tensors() const { return tensors_; }

 private:
  Names paths_;
  Input input_;
  TensorSet tensors_;
  /// By name, and by what is left of it without a prefix. Fuller names come first.
  std::unordered_map<std::string_view, std::vector<const TensorEntry*>> by_ending_;
};

/// Gives an input's archives their base, and keeps outputs off the base's files.
void attach_base(Input& input, const std::shared_ptr<const BaseModel>& base);
/// Opens and attaches the base, if there is one, and fails unless every archive can then be
/// decoded.
std::shared_ptr<const BaseModel> ready_to_decode(Input& input, const Names& base_paths, Run& run);

}  // namespace weightmill
