// A storage plugin at work for one host.
#pragma once

#include "executor/job.hpp"
#include "loader/call.hpp"
#include "storage/byte_source.hpp"
#include "storage/remote/read_ahead.hpp"

namespace weightmill {

/// What the transfers of one storage may use.
struct TransferLimits {
  explicit TransferLimits(const Resources& resources);

  unsigned connections;
  u64 memory;  ///< For reading, and as much again for writing.
};

/// Any thread may use it.
class Session {
 public:
  Session(const Plugin& its_plugin, Resources& resources);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { table.end(state_); }

  const Plugin& plugin;
  const wm_storage table;
  Notes& notes;
  std::atomic<u64>& transfer_memory;  ///< See Resources.
  const TransferLimits limits;
  const ReadAhead read_ahead;

 private:
  friend class StorageCall;

  void* state_ = nullptr;
};

/// It is a base of StorageCall so as to be there before PluginCall.
struct OwnScratch {
  Arena own_scratch;
};

class StorageCall : private OwnScratch, public PluginCall {
 public:
  explicit StorageCall(const Session& session, Poll poll = poll_while_waiting);

  [[nodiscard]] const wm_access* access() const { return &access_; }
  /// Takes the plugin's answer. A failure reads "cannot VERB 'name': cause".
  void conclude(wm_status status, std::string_view verb, const std::string& name);

 private:
  Poll poll_;
  wm_access access_;
};

}  // namespace weightmill
