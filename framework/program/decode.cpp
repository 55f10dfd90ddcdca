// The backward half of Coder.
#include "base/clock.hpp"
#include "loader/call.hpp"
#include "os/float_mode.hpp"
#include "program/coder.hpp"

namespace weightmill {
namespace {

template <class Span>
auto to_abi_list(std::span<const Span> spans) {
  std::vector<decltype(wm::to_abi(Span()))> list;
  list.reserve(spans.size());
  for (const Span span : spans) list.push_back(wm::to_abi(span));
  return list;
}

}  // namespace

/// One call of a step's decode.
class Coder::DecodeCall : public PluginCall {
 public:
  DecodeCall(Coder& coder, const Plugin& plugin, Bytes first_input)
      : PluginCall(plugin, nullptr, coder.scratch_, coder.notes_),
        checksum_(coder.checksum_),
        first_input_(first_input) {}

  static void progress(wm_call* call, u64 size) {
    serve<DecodeCall>(call,
                      [&](DecodeCall& self) { self.checksum_.reach(self.first_input_, size); });
  }

 private:
  ChunkChecksum& checksum_;
  Bytes first_input_;
};

void Coder::decode_step(const StoredStep& step, std::span<const Bytes> outputs,
                        std::span<const Bytes> contexts, std::span<const Buffer> inputs) {
  const Plugin& plugin = registry_.require_decoder(step.name, step.wire_version);
  const wm_step& declared = *plugin.step;
  const auto where = [&] { return "step " + quote(step.name); };
  if (inputs.size() != declared.input_count || contexts.size() < declared.min_contexts ||
      contexts.size() > declared.max_contexts) {
    damaged(where(), " does not take ", inputs.size(), " inputs and ", contexts.size(),
            " contexts");
  }
  const auto raw_outputs = to_abi_list(outputs);
  const auto raw_contexts = to_abi_list(contexts);
  const auto raw_inputs = to_abi_list(inputs);
  const wm_decoding decoding{sizeof(wm_decoding),
                             step.wire_version,
                             static_cast<std::uint32_t>(outputs.size()),
                             static_cast<std::uint32_t>(contexts.size()),
                             declared.input_count,
                             wm::to_abi(Bytes(step.header)),
                             raw_outputs.data(),
                             raw_contexts.data(),
                             raw_inputs.data(),
                             DecodeCall::progress};
  at(where, [&] {
    void* state = state_of(plugin);
    DecodeCall call(*this, plugin, inputs.front());
    const DefaultFloatMode float_mode;
    const Stopwatch watch;
    if (!call.finish(declared.decode(&call, state, &decoding))) damaged("it declined to decode");
    if (observer_) observer_->decoded(step, inputs, watch.seconds());
  });
}

void Coder::restore(const Record& record, std::span<const Stream> lent, Buffer chunk,
                    const StreamCheck& check_stream) {
  if (record.chunk_size() != chunk.size()) {
    damaged("the record holds ", record.chunk_size(), " bytes instead of ", chunk.size());
  }
  if (record.steps.empty()) return wm::copy(record.stored[kChunkId], chunk);

  const Arena::Frame frame(streams_);
  std::vector<Bytes> streams = record.stored;
  for (std::size_t i = 0; i < record.loans.size(); ++i) streams[kFirstLoanId + i] = lent[i].bytes;
  std::size_t first_output = streams.size();
  for (auto step = record.steps.rbegin(); step != record.steps.rend(); ++step) {
    first_output -= step->output_count;
    std::vector<Bytes> contexts;
    std::vector<Buffer> inputs;
    for (const StreamId id : step->contexts) contexts.push_back(streams[id]);
    for (const StreamId id : step->inputs) {
      inputs.push_back(id == kChunkId ? chunk : streams_.allocate(record.sizes[id]));
      streams[id] = inputs.back();
    }
    decode_step(*step, std::span(streams).subspan(first_output, step->output_count), contexts,
                inputs);
    for (const StreamId id : step->inputs) {
      if (check_stream) check_stream(*step, id, streams[id]);
    }
  }
}

void Coder::decode(const Record& record, std::span<const Stream> lent, Buffer chunk) {
  checksum_.start(record.checksum ? chunk : Buffer());
  restore(record, lent, chunk, nullptr);
  if (record.checksum && checksum_.finish() != *record.checksum)
    damaged("the chunk fails its checksum");
}

}  // namespace weightmill
