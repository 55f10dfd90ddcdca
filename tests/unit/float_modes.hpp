// Runs a computation under the floating-point modes that a calling program may have set.
#pragma once

#include <boost/test/unit_test.hpp>
#include <cfenv>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace rig {

/// `compute` gives the same in each mode, and leaves the mode as it was.
void check_in_every_mode(const auto& compute) {
  const auto expected = compute();
  for (const int mode : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
    std::fesetround(mode);
#if defined(__x86_64__)
    constexpr unsigned kFlushToZero = 0x8040;  // Of results, and of operands.
    if (mode != FE_UPWARD) _mm_setcsr(_mm_getcsr() | kFlushToZero);
#endif
    const auto found = compute();
    const int afterwards = std::fegetround();
    std::fesetenv(FE_DFL_ENV);
    BOOST_TEST((found == expected));
    BOOST_TEST(afterwards == mode);
  }
}

}  // namespace rig
