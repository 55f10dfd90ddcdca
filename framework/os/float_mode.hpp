#pragma once

#include <cfenv>

namespace weightmill {

/// While it lives, this thread rounds to nearest, keeps subnormals and traps nothing, whatever the
/// calling program or a library that it loaded has set.
class DefaultFloatMode {
 public:
  // The modes alone are several times quicker to swap than the whole environment.
  DefaultFloatMode() {
    fegetmode(&callers_);
    fesetmode(FE_DFL_MODE);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() { fesetmode(&callers_); }

 private:
  femode_t callers_{};
};

}  // namespace weightmill
