// Lets a test choose the instructions that kernels use.
#pragma once

#include <hwy/targets.h>

#include <cstdint>
#include <vector>

/// For each SIMD target of this processor, best first, the argument that selects it in
/// hwy::SetSupportedTargetsForTest. A kernel that is not built for AVX-512 takes the next best.
inline std::vector<std::int64_t> simd_choices() {
  std::vector<std::int64_t> choices;
  for (std::int64_t targets = hwy::SupportedTargets() & (HWY_TARGETS | HWY_AVX3 | HWY_AVX3_DL);
       targets != 0; targets &= targets - 1) {
    choices.push_back(targets);
  }
  return choices;
}
