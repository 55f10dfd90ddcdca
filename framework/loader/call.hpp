// The host's side of one call into a plugin.
#pragma once

#include <exception>

#include "base/notes.hpp"
#include "loader/settings.hpp"
#include "os/memory.hpp"

namespace weightmill {

/// A subclass holds what its host functions need, and reaches it through serve().
class PluginCall : public wm_call {
 public:
  /// Without `settings` the plugin gets no values.
  PluginCall(const Plugin& plugin, const Settings* settings, Arena& scratch_arena, Notes& notes);

  /// Takes the plugin's answer: true for WM_OK, false for WM_DECLINED, and else throws the cause.
  /// A failure of the host is thrown even if the plugin went on regardless.
  bool finish(wm_status status);
  [[nodiscard]] bool has_noted() const { return has_noted_; }

  /// Runs the body of a host function, which returns void or false to decline. An exception is
  /// kept for finish(), and the plugin sees only a status.
  template <class Self, class Body>
  static wm_status serve(wm_call* call, Body body) noexcept {
    auto& self = static_cast<Self&>(*call);
    try {
      if constexpr (std::is_void_v<decltype(body(self))>) {
        body(self);
        return WM_OK;
      } else {
        return body(self) ? WM_OK : WM_DECLINED;
      }
    } catch (...) {
      return static_cast<PluginCall&>(self).keep_exception();
    }
  }

 protected:
  /// Lets the plugin recover from damage that a host function reported, as a salvage must.
  void allow_recovery() { may_recover_ = true; }

 private:
  wm_status keep_exception() noexcept;

  const Plugin& plugin_;
  Arena& scratch_;
  Arena::Frame frame_;
  Notes& notes_;
  std::string sentence_;
  std::exception_ptr pending_;
  wm_status pending_status_ = WM_OK;
  bool may_recover_ = false;
  bool has_noted_ = false;
};

}  // namespace weightmill
