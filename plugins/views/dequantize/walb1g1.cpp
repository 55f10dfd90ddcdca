#include "views/dequantize/walb1g1.hpp"

#include <algorithm>

#include "support/minifloat/minifloat.hpp"

namespace dequantize {
namespace {

constexpr std::uint64_t kCodesPart = 0;
constexpr std::uint64_t kScalesPart = 1;

// Padding can outweigh the items many times over, so the codes are read a window at a time.
constexpr std::uint64_t kWindowCodes = std::uint64_t{1} << 20;

}  // namespace

SignMatrix::SignMatrix(const wm::Tensor& tensor) {
  const auto& parts = tensor.parts;
  if (tensor.shape.size() != 2 || parts.size() != 2 || !wm::is(parts[kCodesPart].type, "bit") ||
      !wm::is(parts[kScalesPart].type, "f16") || parts[kScalesPart].size < 2) {
    wm::damaged("a WALB1G1 tensor needs two dimensions, codes and scales");
  }
  const std::uint64_t codes = wm::checked_mul(parts[kCodesPart].size, 8);
  const std::uint64_t groups = parts[kScalesPart].size / 2;
  columns_ = tensor.shape[1];
  group_size_ = codes / groups;
  if (group_size_ != 0 && group_size_ % 8 == 0 && codes % groups == 0) {
    padded_columns_ = wm::checked_add(columns_, group_size_ - 1) / group_size_ * group_size_;
  }
  if (padded_columns_ == 0 || wm::checked_mul(tensor.shape[0], padded_columns_) != codes) {
    wm::damaged(codes, " codes and ", groups, " scales do not make a ", tensor.shape[0], " x ",
                columns_, " WALB1G1 matrix");
  }
}

void SignMatrix::compute(const wm::Computing& job) const {
  std::uint8_t* out = job.output().data();
  const std::uint64_t end_item = job.first_item() + job.output().size() / sizeof(float);
  const wm::Buffer codes = job.scratch(kWindowCodes / 8);
  const wm::Buffer scales = job.scratch(2 * (kWindowCodes / group_size_ + 2));

  for (std::uint64_t item = job.first_item(); item < end_item;) {
    const std::uint64_t start = code_of(item) / 8 * 8;
    const std::uint64_t end = std::min(start + kWindowCodes, code_of(end_item - 1) + 1);
    const std::uint64_t first_group = start / group_size_;
    job.read(kCodesPart, start / 8, codes.first((end - start + 7) / 8));
    job.read(kScalesPart, 2 * first_group,
             scales.first(2 * ((end - 1) / group_size_ + 1 - first_group)));

    for (std::uint64_t code = code_of(item); code < end; code = code_of(item)) {
      const std::uint64_t count =
          std::min({end - code, group_size_ - code % group_size_, columns_ - item % columns_});
      wm::Cursor scale(scales.subspan(2 * (code / group_size_ - first_group)));
      const std::uint32_t negative = minifloat::bits_of(-minifloat::from_f16(scale.u16()));
      for (std::uint64_t at = code - start; at < code - start + count; ++at, out += sizeof(float)) {
        const std::uint32_t value = negative ^ std::uint32_t{codes[at / 8]} >> at % 8 << 31;
        std::memcpy(out, &value, sizeof value);
      }
      item += count;
    }
  }
}

}  // namespace dequantize
