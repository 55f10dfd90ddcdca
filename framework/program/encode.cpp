// The forward half of Coder.
#include <algorithm>

#include "base/clock.hpp"
#include "base/limits.hpp"
#include "loader/call.hpp"
#include "os/float_mode.hpp"
#include "program/coder.hpp"

namespace weightmill {

/// One call of a step's encode or plan.
class Coder::EncodeCall : public PluginCall {
 public:
  EncodeCall(Coder& coder, const Step& step, const StreamIds& inputs, const StreamIds& contexts,
             const ChunkData& chunk, StreamTable& table)
      : PluginCall(step.settings.plugin(), &step.settings, coder.scratch_, coder.notes_),
        arena_(coder.streams_),
        checksum_(coder.checksum_),
        room_(step.settings.plugin().is_codec ? coder.room_ : Buffer()),
        step_(step),
        input_ids_(inputs),
        table_(table) {
    for (const StreamIds& ids : {inputs, contexts, StreamIds{kChunkId}}) {
      for (const StreamId id : ids) {
        const Stream& stream = table[id].stream;
        streams_.push_back({stream.name, stream.type, stream.row_bytes, wm::to_abi(stream.bytes)});
      }
    }
    encoding_ = {sizeof(wm_encoding),
                 static_cast<std::uint32_t>(inputs.size()),
                 static_cast<std::uint32_t>(contexts.size()),
                 streams_.data(),
                 streams_.data() + inputs.size(),
                 &streams_.back(),
                 chunk.position,
                 allocate,
                 emit,
                 set_header,
                 wm::to_abi(chunk.terms),
                 progress};
  }

  [[nodiscard]] const wm_encoding* encoding() const { return &encoding_; }
  std::vector<std::uint8_t> take_header() { return std::move(header_); }
  /// How much of the room its outputs reach into.
  [[nodiscard]] u64 room_used() const { return round_up(room_used_, kAlignment); }

 private:
  static std::uint8_t* allocate(wm_call* call, u64 size) {
    std::uint8_t* data = nullptr;
    serve<EncodeCall>(call, [&](EncodeCall& self) { data = self.take(size).data(); });
    return data;
  }

  Buffer take(u64 size) {
    if (size == 0 || size > room_.size() - room_taken_) return arena_.allocate(size);
    const u64 start = std::exchange(room_taken_, room_taken_ + round_up(size, kAlignment));
    return room_.subspan(start, size);
  }

  [[nodiscard]] bool is_in_room(Bytes bytes) const {
    return !bytes.empty() && contains(room_.first(room_taken_), bytes);
  }

  static wm_status emit(wm_call* call, const wm_stream* raw) {
    return serve<EncodeCall>(call, [&](EncodeCall& self) {
      const Stream stream{raw->name, raw->type, raw->row_bytes, wm::from_abi(raw->bytes)};
      check_emitted(stream.type, self.outlives_the_call(stream.bytes));
      if (self.table_.size() >= limits::kStreams) {
        weightmill::fail(WM_USAGE, "the chunk is past the limit of ", limits::kStreams, " streams");
      }
      self.table_.emit(self.step_, self.input_ids_, stream);
      if (!self.is_in_room(stream.bytes)) return;
      const u64 end = stream.bytes.data() + stream.bytes.size() - self.room_.data();
      self.room_used_ = std::max(self.room_used_, end);
    });
  }

  static wm_status set_header(wm_call* call, wm_bytes header) {
    return serve<EncodeCall>(call, [&](EncodeCall& self) {
      self.header_.assign(header.data, header.data + header.size);
    });
  }

  static void progress(wm_call* call, u64 size) {
    serve<EncodeCall>(call, [&](EncodeCall& self) {
      self.checksum_.reach(wm::from_abi(self.streams_.front().bytes), size);
    });
  }

  [[nodiscard]] bool outlives_the_call(Bytes bytes) const {
    return bytes.empty() || is_in_room(bytes) || arena_.holds(bytes) ||
           std::any_of(input_ids_.begin(), input_ids_.end(),
                       [&](StreamId id) { return contains(table_[id].stream.bytes, bytes); });
  }

  Arena& arena_;
  ChunkChecksum& checksum_;
  Buffer room_;
  u64 room_taken_ = 0;
  u64 room_used_ = 0;
  const Step& step_;
  const StreamIds& input_ids_;
  StreamTable& table_;
  std::vector<wm_stream> streams_;  // The inputs, the contexts, the chunk.
  wm_encoding encoding_{};
  std::vector<std::uint8_t> header_;
};

Coder::~Coder() {
  for (const auto& [plugin, state] : states_) {
    if (plugin->step->destroy != nullptr) plugin->step->destroy(state);
  }
}

void* Coder::state_of(const Plugin& plugin) {
  if (plugin.step->create == nullptr) return nullptr;
  if (const auto found = states_.find(&plugin); found != states_.end()) return found->second;
  PluginCall call(plugin, nullptr, scratch_, notes_);
  void* state = nullptr;
  call.finish(plugin.step->create(&call, &state));
  return states_[&plugin] = state;
}

std::optional<StoredStep> Coder::run_step(const Step& step, const StreamIds& inputs,
                                          const StreamIds& contexts, const ChunkData& chunk,
                                          StreamTable& table) {
  const Plugin& plugin = step.settings.plugin();
  const StreamId first_output = table.size();
  const std::size_t depth = streams_.depth();
  void* state = state_of(plugin);
  EncodeCall call(*this, step, inputs, contexts, chunk, table);
  const DefaultFloatMode float_mode;
  const Stopwatch watch;
  const bool ran = call.finish(plugin.step->encode(&call, state, call.encoding()));
  if (!ran) {
    table.truncate(first_output);
    streams_.rewind(depth);
  }
  if (observer_) observer_->encoded(step, table, inputs, first_output, !ran, watch.seconds());
  if (!ran) return std::nullopt;
  table.consume(inputs);
  room_ = room_.subspan(call.room_used());
  return StoredStep{plugin.name, plugin.step->wire_version, inputs,
                    contexts,    call.take_header(),        table.size() - first_output};
}

Record Coder::run(const Program& program, const ChunkData& chunk, StreamTable& table) {
  Record record;
  checksum_.start(chunk.checksum ? Bytes() : chunk.stream.bytes);
  // After every step, since a few that each double their input would soon fill the memory.
  const auto count_streams = [&] {
    for (auto id = static_cast<StreamId>(record.sizes.size()); id < table.size(); ++id) {
      record.sizes.push_back(table[id].stream.bytes.size());
    }
    try {
      check_record_limits(record);
    } catch (const Error& error) {
      fail(WM_USAGE, "the recipe does too much: ", error.what());
    }
  };
  for (const Step& step : program) {
    const std::optional<StreamIds> contexts = table.contexts_of(step);
    if (!contexts) continue;
    for (const StreamIds& inputs : table.runs_of(step)) {
      auto stored = at([&] { return "step " + quote(step.settings.plugin().name); },
                       [&] { return run_step(step, inputs, *contexts, chunk, table); });
      if (!stored) continue;
      record.steps.push_back(std::move(*stored));
      if (std::ranges::count(*contexts, kFirstLoanId) != 0) {
        record.loans.assign(chunk.loans.begin(), chunk.loans.end());
      }
      count_streams();
    }
  }
  record.checksum = chunk.checksum ? *chunk.checksum : checksum_.finish();
  if (record.steps.empty()) {
    return {record.checksum, {}, {}, {chunk.stream.bytes.size(), 0}, {chunk.stream.bytes, {}}};
  }
  for (StreamId id = 0; id < table.size(); ++id) {
    using State = StreamTable::State;
    const bool is_left = table[id].state == State::kOpen || table[id].state == State::kFinal;
    record.stored.push_back(is_left ? table[id].stream.bytes : Bytes());
  }
  return record;
}

Record Coder::encode(const Program& program, const ChunkData& chunk, Buffer room) {
  StreamTable table(chunk.stream, chunk.lent);
  const auto forget = [](Buffer* left) { *left = {}; };
  const std::unique_ptr<Buffer, decltype(forget)> while_running(&(room_ = room), forget);
  return run(program, chunk, table);
}

void Coder::check(const Record& record, const Program& program, const ChunkData& chunk) {
  const Arena::Frame frame(streams_);
  const Buffer restored = streams_.allocate(chunk.stream.bytes.size());
  try {
    restore(record, chunk.lent, restored, nullptr);
    if (same_bytes(restored, chunk.stream.bytes)) return;

    // Encode again to have every stream, and find the first that comes back wrong.
    StreamTable table(chunk.stream, chunk.lent);
    run(program, chunk, table);
    restore(record, chunk.lent, restored, [&](const StoredStep& step, StreamId id, Bytes bytes) {
      if (id < table.size() && same_bytes(bytes, table[id].stream.bytes)) return;
      damaged("step ", quote(step.name), " does not restore what it encoded");
    });
    damaged("its steps do not give the same result twice");
  } catch (const Error& error) {
    if (error.status() != WM_DAMAGED) throw;
    fail(WM_FAULT, "the chunk fails its check: ", error.what());
  }
}

bool Coder::plan_step(const Step& step, const StreamIds& inputs, const StreamIds& contexts,
                      StreamTable& table) {
  const wm_step& declared = *step.settings.plugin().step;
  const StreamId first_output = table.size();
  if (declared.plan != nullptr) {
    const Arena::Frame frame(streams_);
    EncodeCall call(*this, step, inputs, contexts, {}, table);
    if (call.finish(declared.plan(&call, call.encoding()))) return true;
    table.truncate(first_output);
    return false;
  }
  if (declared.outputs == nullptr) {
    table.emit(step, inputs, {});
    return true;
  }
  for (const std::string& name : split(declared.outputs, ',')) {
    table.emit(step, inputs, {.name = name.c_str()});
  }
  return true;
}

u64 Coder::step_memory(const Step& step, u64 size) {
  const Plugin& plugin = step.settings.plugin();
  if (plugin.step->memory == nullptr) return 0;
  PluginCall call(plugin, &step.settings, scratch_, notes_);
  return plugin.step->memory(&call, size);
}

}  // namespace weightmill
