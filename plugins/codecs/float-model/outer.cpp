#include "codecs/float-model/outer.hpp"

#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(WEIGHTMILL_SIMD_TARGETS | HWY_AVX3))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/float-model/outer.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace floats::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

/// Adds in the order of `sum_over`, whatever the vectors hold.
float dot(std::span<const float> left, const float* right) {
  constexpr hn::CappedTag<float, kSumParts> kFloats;
  constexpr std::size_t kWidth = hn::MaxLanes(kFloats);
  HWY_ALIGN std::array<float, kSumParts> parts{};
  std::size_t at = 0;
  for (; at + kSumParts <= left.size(); at += kSumParts) {
    __builtin_prefetch(&left[at] + 1024);
#pragma GCC unroll 4
    for (std::size_t part = 0; part < kSumParts; part += kWidth) {
      const auto product =
          hn::Mul(hn::LoadU(kFloats, &left[at + part]), hn::LoadU(kFloats, right + at + part));
      hn::Store(hn::Add(hn::Load(kFloats, &parts[part]), product), kFloats, &parts[part]);
    }
  }
  float sum = 0;
  for (; at < left.size(); ++at) sum += left[at] * right[at];
  for (const float part : parts) sum += part;
  return sum;
}

// The compiler vectorises this loop for each target.
void add_multiple(float weight, std::span<const float> values, float* HWY_RESTRICT sums) {
  for (std::size_t at = 0; at < values.size(); ++at) sums[at] += weight * values[at];
}

}  // namespace floats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace floats {

HWY_EXPORT(dot);
HWY_EXPORT(add_multiple);

float dot(std::span<const float> left, const float* right) {
  return HWY_DYNAMIC_DISPATCH(dot)(left, right);
}
void add_multiple(float weight, std::span<const float> values, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_multiple)(weight, values, sums);
}

}  // namespace floats
#endif
