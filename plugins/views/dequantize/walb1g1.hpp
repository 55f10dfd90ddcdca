// A WALB1G1 matrix: a sign bit for each item and an F16 scale for each group of a row. Rows are
// padded to whole groups.
#pragma once

#include <weightmill/sdk/view.hpp>

namespace dequantize {

class SignMatrix {
 public:
  /// Fails unless the tensor's parts agree with its shape.
  explicit SignMatrix(const wm::Tensor& tensor);

  void compute(const wm::Computing& job) const;

 private:
  /// An item's place among the codes, which count the padding.
  [[nodiscard]] std::uint64_t code_of(std::uint64_t item) const {
    return item / columns_ * padded_columns_ + item % columns_;
  }

  std::uint64_t columns_ = 0;
  std::uint64_t padded_columns_ = 0;
  std::uint64_t group_size_ = 0;
};

}  // namespace dequantize
