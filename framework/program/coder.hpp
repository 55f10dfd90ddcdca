// Runs programs forwards and records backwards. One Coder serves one thread.
#pragma once

#include <functional>
#include <map>

#include "base/notes.hpp"
#include "loader/registry.hpp"
#include "program/checksum.hpp"
#include "program/streams.hpp"

namespace weightmill {

struct ChunkData {
  Stream stream;
  u64 position = 0;  ///< In its tensor's part.
  std::span<const Loan> loans = {};
  std::span<const Stream> lent = {};  ///< The bytes of each loan.
  Bytes terms = {};                   ///< See wm_offer.
  std::optional<u64> checksum = {};   ///< Its XXH3, if another program has taken it already.
};

/// Watches steps run, for measurements.
class StepObserver {
 public:
  virtual ~StepObserver() = default;
  /// After a step ran or declined; the outputs, if it ran, are `first_output` to the table's end.
  virtual void encoded(const Step& step, const StreamTable& streams, const StreamIds& inputs,
                       StreamId first_output, bool declined, double seconds) = 0;
  /// After a step restored its `inputs`.
  virtual void decoded(const StoredStep& step, std::span<const Buffer> inputs, double seconds) = 0;
};

class Coder {
 public:
  Coder(const Registry& registry, Notes& notes) : registry_(registry), notes_(notes) {}
  Coder(const Coder&) = delete;
  Coder& operator=(const Coder&) = delete;
  ~Coder();

  /// The record points into the chunk and into streams(): hold a frame of that arena around it.
  /// Codecs leave their streams in `room` instead, as far as they fit.
  Record encode(const Program& program, const ChunkData& chunk, Buffer room = {});
  /// Decodes a record as it was read back, and compares with the chunk. A failure names the step at
  /// fault.
  void check(const Record& record, const Program& program, const ChunkData& chunk);
  /// Restores the chunk and checks its checksum. `lent` are the bytes of the record's loans.
  void decode(const Record& record, std::span<const Stream> lent, Buffer chunk);
  /// Runs one step's decoder alone.
  void decode_step(const StoredStep& step, std::span<const Bytes> outputs,
                   std::span<const Bytes> contexts, std::span<const Buffer> inputs);

  /// Emits what a step says that it would, from empty inputs. False if it would decline.
  bool plan_step(const Step& step, const StreamIds& inputs, const StreamIds& contexts,
                 StreamTable& table);
  /// What a step declares that encoding `size` bytes takes.
  u64 step_memory(const Step& step, u64 size);

  void observe(StepObserver* observer) { observer_ = observer; }
  Arena& scratch() { return scratch_; }
  Arena& streams() { return streams_; }

 private:
  class EncodeCall;
  class DecodeCall;
  using StreamCheck = std::function<void(const StoredStep&, StreamId, Bytes)>;

  Record run(const Program& program, const ChunkData& chunk, StreamTable& table);
  std::optional<StoredStep> run_step(const Step& step, const StreamIds& inputs,
                                     const StreamIds& contexts, const ChunkData& chunk,
                                     StreamTable& table);
  void restore(const Record& record, std::span<const Stream> lent, Buffer chunk,
               const StreamCheck& check_stream);
  void* state_of(const Plugin& plugin);

  const Registry& registry_;
  Notes& notes_;
  Arena scratch_;
  Arena streams_;
  ChunkChecksum checksum_;
  Buffer room_;  // What is left of that of encode(), while it runs.
  std::map<const Plugin*, void*> states_;
  StepObserver* observer_ = nullptr;
};

}  // namespace weightmill
