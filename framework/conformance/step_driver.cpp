#include "conformance/step_driver.hpp"

#include <algorithm>

#include "program/streams.hpp"

namespace weightmill::conformance {
namespace {

class EncodeCall : public GuardedCall {
 public:
  /// A plan gets the case's streams without their bytes.
  EncodeCall(const StepCase& given, Rig& rig, Conditions conditions, bool is_plan)
      : GuardedCall(given.settings.plugin(), &given.settings, rig, conditions) {
    const auto lend = [&](const char* name, const Data& data, const char* what) {
      const Bytes bytes = readable(is_plan ? Bytes() : Bytes(data), what);
      streams_.push_back({name, given.type, given.row_bytes, wm::to_abi(bytes)});
      return bytes;
    };
    for (const Data& input : given.inputs) lasting_.push_back(lend("data", input, "an input"));
    for (const Data& context : given.contexts) lend("context", context, "a context");
    for (std::size_t i = 0; i < given.context_kinds.size(); ++i) {
      streams_[given.inputs.size() + i].type = given.context_kinds[i].type;
      streams_[given.inputs.size() + i].row_bytes = given.context_kinds[i].row_bytes;
    }
    encoding_ = {sizeof(wm_encoding),
                 static_cast<std::uint32_t>(given.inputs.size()),
                 static_cast<std::uint32_t>(given.contexts.size()),
                 streams_.data(),
                 streams_.data() + given.inputs.size(),
                 streams_.data(),
                 given.position,
                 allocate,
                 emit,
                 set_header,
                 wm::to_abi(given.terms.empty() ? Bytes() : readable(given.terms, "the terms")),
                 [](wm_call* /*call*/, u64 /*size*/) {}};
  }

  [[nodiscard]] const wm_encoding* encoding() const { return &encoding_; }

  std::optional<Encoded> result(wm_status status) {
    if (!conclude(status)) return std::nullopt;
    // A step may fill a stream after it has emitted it.
    for (const Bytes bytes : emitted_) encoded_.streams.emplace_back(bytes.begin(), bytes.end());
    return std::move(encoded_);
  }

 private:
  static std::uint8_t* allocate(wm_call* call, u64 size) {
    Buffer buffer;
    serve<EncodeCall>(call, [&](EncodeCall& self) {
      self.pause_if_slow();
      buffer = self.writable(size, "allocated memory", true);
      self.lasting_.emplace_back(buffer);
    });
    return buffer.data();
  }

  static wm_status emit(wm_call* call, const wm_stream* stream) {
    return serve<EncodeCall>(call, [&](EncodeCall& self) {
      const Bytes bytes = wm::from_abi(stream->bytes);
      check_emitted(stream->type,
                    bytes.empty() || std::ranges::any_of(self.lasting_, [&](Bytes in) {
                      return contains(in, bytes);
                    }));
      self.emitted_.push_back(bytes);
      self.encoded_.names.emplace_back(stream->name != nullptr ? stream->name : "");
    });
  }

  static wm_status set_header(wm_call* call, wm_bytes header) {
    return serve<EncodeCall>(call, [&](EncodeCall& self) {
      self.encoded_.header = Data(header.data, header.data + header.size);
    });
  }

  std::vector<wm_stream> streams_;  // The inputs, then the contexts.
  std::vector<Bytes> lasting_;      // Where emitted bytes may lie.
  std::vector<Bytes> emitted_;
  wm_encoding encoding_{};
  Encoded encoded_;
};

/// Holds a step to its word on what is restored.
class DecodeCall : public GuardedCall {
 public:
  using GuardedCall::GuardedCall;

  void watch(Bytes first_input) { first_input_ = first_input; }

  static void progress(wm_call* call, u64 size) {
    serve<DecodeCall>(call, [&](DecodeCall& self) {
      const Bytes input = self.first_input_;
      if (size > input.size())
        weightmill::fail(WM_FAULT, "it reports progress past its input's end");
      if (size <= self.final_.size()) return;
      const Bytes added = input.first(size).subspan(self.final_.size());
      self.final_.insert(self.final_.end(), added.begin(), added.end());
    });
  }

  void check_progress() const {
    if (!same_bytes(final_, first_input_.first(final_.size()))) {
      weightmill::fail(WM_FAULT, "it changed bytes after it had reported them as restored");
    }
  }

 private:
  Bytes first_input_;
  Data final_;
};

}  // namespace

StepDriver::StepDriver(const Plugin& plugin, Rig& rig)
    : plugin_(plugin), step_(*plugin.step), rig_(rig) {
  if (step_.create == nullptr) return;
  GuardedCall call(plugin_, nullptr, rig_, kFlush);
  call.conclude(step_.create(&call, &state_));
}

StepDriver::~StepDriver() {
  if (step_.create != nullptr && step_.destroy != nullptr) step_.destroy(state_);
}

std::optional<Encoded> StepDriver::encode(const StepCase& given, Conditions conditions) {
  EncodeCall call(given, rig_, conditions, false);
  if (step_.memory != nullptr) step_.memory(&call, given.inputs.front().size());
  return call.result(step_.encode(&call, state_, call.encoding()));
}

Names StepDriver::promised_names(const StepCase& given) {
  if (step_.plan == nullptr) return step_.outputs ? split(step_.outputs, ',') : Names{""};
  EncodeCall call(given, rig_, kFlush, true);
  return call.result(step_.plan(&call, call.encoding())).value_or(Encoded()).names;
}

std::vector<Data> StepDriver::decode(const StepCase& given, const Encoded& encoded,
                                     Conditions conditions, std::uint32_t wire_version) {
  DecodeCall call(plugin_, nullptr, rig_, conditions);
  const auto lend = [&](const std::vector<Data>& all, const char* what) {
    std::vector<wm_bytes> lent;
    lent.reserve(all.size());
    for (const Data& data : all) lent.push_back(wm::to_abi(call.readable(data, what)));
    return lent;
  };
  const std::vector<wm_bytes> streams = lend(encoded.streams, "a stream");
  const std::vector<wm_bytes> contexts = lend(given.contexts, "a context");
  std::vector<wm_buffer> inputs;
  for (const Data& input : given.inputs) {
    inputs.push_back(wm::to_abi(call.writable(input.size(), "the input that it restores")));
  }
  const wm_decoding decoding{sizeof(wm_decoding),
                             wire_version,
                             static_cast<std::uint32_t>(streams.size()),
                             static_cast<std::uint32_t>(contexts.size()),
                             step_.input_count,
                             wm::to_abi(call.readable(encoded.header, "the header")),
                             streams.data(),
                             contexts.data(),
                             inputs.data(),
                             DecodeCall::progress};
  call.watch(wm::from_abi(inputs.front()));
  if (!call.conclude(step_.decode(&call, state_, &decoding))) damaged("it declined to decode");
  call.check_progress();
  std::vector<Data> restored;
  restored.reserve(inputs.size());
  for (const wm_buffer input : inputs) restored.emplace_back(input.data, input.data + input.size);
  return restored;
}

}  // namespace weightmill::conformance
