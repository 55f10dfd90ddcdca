#include "loader/call.hpp"

namespace weightmill {

PluginCall::PluginCall(const Plugin& plugin, const Settings* settings, Arena& scratch_arena,
                       Notes& notes)
    : wm_call{}, plugin_(plugin), scratch_(scratch_arena), frame_(scratch_arena), notes_(notes) {
  struct_size = sizeof(wm_call);
  abi_minor = 1;
  if (settings != nullptr) {
    values = settings->for_plugin().data();
    value_count = static_cast<std::uint32_t>(settings->for_plugin().size());
  }
  wm_call::fail = [](wm_call* call, wm_status status, const char* sentence) {
    serve<PluginCall>(call, [&](PluginCall& self) { self.sentence_ = sentence ? sentence : ""; });
    return status;
  };
  note = [](wm_call* call, const char* sentence) {
    serve<PluginCall>(call, [&](PluginCall& self) {
      self.notes_.add(printable(sentence));
      self.has_noted_ = true;
    });
  };
  scratch = [](wm_call* call, u64 size) {
    std::uint8_t* data = nullptr;
    serve<PluginCall>(call, [&](PluginCall& self) { data = self.scratch_.allocate(size).data(); });
    return data;
  };
}

wm_status PluginCall::keep_exception() noexcept {
  wm_status status = WM_ENVIRONMENT;
  try {
    throw;
  } catch (const Error& error) {
    status = error.status();
  } catch (...) {  // Out of memory, or whatever the caller's progress function threw.
  }
  if (!pending_ || pending_status_ == WM_DAMAGED) {
    pending_ = std::current_exception();
    pending_status_ = status;
  }
  return status;
}

bool PluginCall::finish(wm_status status) {
  const bool succeeded = status == WM_OK || status == WM_DECLINED;
  const std::string sentence = std::exchange(sentence_, {});
  if (const std::exception_ptr pending = std::exchange(pending_, nullptr)) {
    const bool handled = may_recover_ && pending_status_ == WM_DAMAGED;
    if (!handled || (!succeeded && sentence.empty())) std::rethrow_exception(pending);
  }
  if (succeeded) return status == WM_OK;
  if (status == WM_DAMAGED || status == WM_USAGE || status == WM_ENVIRONMENT) {
    if (!sentence.empty()) throw Error(status, printable(sentence));
  }
  weightmill::fail(WM_FAULT, "the plugin ", quote(plugin_.name),
                   " failed: ", sentence.empty() ? cat("status ", status) : printable(sentence));
}

}  // namespace weightmill
