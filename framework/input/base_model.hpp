// A base model, which lends its tensors as context to the chunks of a related one.
#pragma once

#include "input/tensor_set.hpp"

namespace weightmill {

class BaseModel : public Lender {
 public:
  /// Null if `path` is empty.
  static std::shared_ptr<const BaseModel> open(const std::string& path, Run& run);

  BaseModel(std::string path, Input input, Host& host);

  /// The tensor with the same name, give or take a model's prefix, the same type, and the same
  /// shape but for its first dimension, which grows with a vocabulary. Null if there is none.
  [[nodiscard]] const TensorEntry* counterpart(const TensorEntry& tensor) const;

  /// Reads the ranges one after another.
  void read(std::span<const LentRange> ranges, Buffer into, Workspace& workspace) const;
  void lend(const Loan& loan, Buffer into, Workspace& workspace) const override;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const Input& input() const { return input_; }
  [[nodiscard]] const TensorSet& tensors() const { return tensors_; }

 private:
  std::string path_;
  Input input_;
  TensorSet tensors_;
  /// By name, and by what is left of it without a prefix. Fuller names come first.
  std::unordered_map<std::string_view, std::vector<const TensorEntry*>> by_ending_;
};

/// Gives an input's archives their base, and keeps outputs off the base's files.
void attach_base(Input& input, const std::shared_ptr<const BaseModel>& base);

}  // namespace weightmill
