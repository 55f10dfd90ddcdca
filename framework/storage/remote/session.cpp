#include "storage/remote/session.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "base/text.hpp"

namespace weightmill {
namespace {

unsigned connections_wanted() {
  constexpr unsigned kUsual = 16;
  constexpr unsigned kMost = 256;
  const char* set = std::getenv("WEIGHTMILL_CONNECTIONS");
  const std::string_view text = set != nullptr ? set : "";
  if (text.empty()) return kUsual;
  unsigned count = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 1 || count > kMost) {
    fail(WM_USAGE, "WEIGHTMILL_CONNECTIONS is ", quote(text), ", not a number from 1 to ", kMost);
  }
  return count;
}

}  // namespace

// 16 MiB hold two of the largest pieces: one that arrives, and one that waits for its reader.
TransferLimits::TransferLimits(const Resources& resources)
    : connections(connections_wanted()),
      memory(std::clamp<u64>(resources.memory / 8, kMiB, std::max(connections, 4U) * 16 * kMiB)) {}

Session::Session(const Plugin& its_plugin, Resources& resources)
    : plugin(its_plugin),
      table(*its_plugin.storage),
      notes(resources.notes),
      transfer_memory(resources.transfer_memory),
      limits(resources),
      read_ahead(limits.connections, limits.memory, resources.threads) {
  StorageCall call(*this);
  if (!call.finish(table.begin(&call, &state_))) fail(WM_FAULT, "the storage declined to begin");
  transfer_memory += limits.memory;
}

StorageCall::StorageCall(const Session& session, Poll poll)
    : PluginCall(session.plugin, nullptr, own_scratch, session.notes),
      poll_(std::move(poll)),
      access_{sizeof(wm_access), session.state_, [](wm_call* call) {
                return serve<StorageCall>(call, [](StorageCall& self) { self.poll_(); });
              }} {}

void StorageCall::conclude(wm_status status, std::string_view verb, const std::string& name) {
  at([&] { return cat("cannot ", verb, ' ', quote(name)); },
     [&] {
       if (!finish(status)) weightmill::fail(WM_FAULT, "the storage declined");
     });
}

}  // namespace weightmill
