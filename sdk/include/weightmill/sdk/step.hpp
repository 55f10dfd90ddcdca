// Transforms and codecs. A step is a class with
//
//   bool encode(wm::Encoder&);                                    false declines the chunk
//   void decode(wm::Decoder&);
//   static bool plan(wm::Encoder&);                               optional, see wm_step
//   static std::uint64_t memory(const wm::Call&, std::uint64_t);  optional, see wm_step
//
// Each thread gets an object of its own.
#pragma once

#include <weightmill/sdk/call.hpp>

#include <cstddef>

namespace wm {

struct Stream {
  const char* name = nullptr;  ///< When emitted, null keeps the first input's name.
  Type type = kBytes;
  std::uint64_t row_bytes = 0;
  Bytes bytes = {};
};

class Encoder : public Call {
 public:
  Encoder(wm_call* call, const wm_encoding* encoding) : Call(call), encoding_(encoding) {}

  [[nodiscard]] Stream input(std::size_t index = 0) const {
    return at({encoding_->inputs, encoding_->input_count}, index);
  }
  [[nodiscard]] std::size_t context_count() const { return encoding_->context_count; }
  [[nodiscard]] Stream context(std::size_t index = 0) const {
    return at({encoding_->contexts, encoding_->context_count}, index);
  }
  /// The whole chunk before any step, and its position in bytes within its tensor.
  [[nodiscard]] Stream chunk() const { return at({encoding_->chunk, 1}, 0); }
  [[nodiscard]] std::uint64_t position() const { return encoding_->position; }
  /// Since 1.1. Those of the relation's offer that lends the contexts. Empty if there is none.
  [[nodiscard]] Bytes terms() const {
    const bool is_there = encoding_->struct_size >= offsetof(wm_encoding, terms) + sizeof(wm_bytes);
    return is_there ? from_abi(encoding_->terms) : Bytes();
  }

  /// Dirty, aligned memory for streams to emit.
  [[nodiscard]] Buffer allocate(std::uint64_t size) const {
    std::uint8_t* data = encoding_->allocate(call(), size);
    if (data == nullptr) detail::check(WM_ENVIRONMENT);
    return {data, size};
  }
  /// Adds an output whose bytes lie in allocated memory or in an input.
  void emit(const Stream& stream) const {
    const wm_stream raw{stream.name, stream.type, stream.row_bytes, to_abi(stream.bytes)};
    detail::check(encoding_->emit(call(), &raw));
  }
  void emit(Bytes bytes) const { emit(Stream{.bytes = bytes}); }
  /// Allocates and emits a stream of a known size, for the caller to fill.
  [[nodiscard]] Buffer output(const char* name, std::uint64_t size, Type type = kBytes,
                              std::uint64_t row_bytes = 0) const {
    const Buffer buffer = allocate(size);
    emit({name, type, row_bytes, buffer});
    return buffer;
  }
  void set_header(Bytes header) const {
    detail::check(encoding_->set_header(call(), to_abi(header)));
  }
  /// Optional: says that the first input is read up to here. See wm_encoding.
  void progress(std::uint64_t size) const {
    if (encoding_->struct_size > offsetof(wm_encoding, progress)) encoding_->progress(call(), size);
  }

 private:
  static Stream at(std::span<const wm_stream> streams, std::size_t index) {
    if (index >= streams.size()) fail(WM_FAULT, "it asked for a stream that it did not declare");
    const wm_stream& raw = streams[index];
    return {raw.name, raw.type, raw.row_bytes, from_abi(raw.bytes)};
  }

  const wm_encoding* encoding_;
};

/// All that a decoder is given may be damaged: check every size before using it.
class Decoder : public Call {
 public:
  Decoder(wm_call* call, const wm_decoding* decoding) : Call(call), decoding_(decoding) {}

  [[nodiscard]] std::uint32_t wire_version() const { return decoding_->wire_version; }
  [[nodiscard]] Cursor header() const {
    return Cursor(from_abi(decoding_->header), "the step's header");
  }

  [[nodiscard]] std::size_t stream_count() const { return decoding_->stream_count; }
  void expect_streams(std::size_t count) const {
    if (stream_count() != count) damaged("expected ", count, " streams, found ", stream_count());
  }
  /// What encode emitted, in order.
  [[nodiscard]] Bytes stream(std::size_t index = 0) const {
    if (index >= stream_count()) damaged("stream ", index, " is missing");
    return from_abi(decoding_->streams[index]);
  }
  /// The same, checked to have this size.
  [[nodiscard]] Bytes stream(std::size_t index, std::uint64_t size) const {
    const Bytes bytes = stream(index);
    if (bytes.size() != size) {
      damaged("stream ", index, " has ", bytes.size(), " bytes instead of ", size);
    }
    return bytes;
  }

  [[nodiscard]] std::size_t context_count() const { return decoding_->context_count; }
  [[nodiscard]] Bytes context(std::size_t index = 0) const {
    if (index >= context_count()) damaged("context ", index, " is missing");
    return from_abi(decoding_->contexts[index]);
  }

  /// Where an input of encode is restored. It is dirty: write every byte.
  [[nodiscard]] Buffer restored(std::size_t index = 0) const {
    if (index >= decoding_->input_count) fail(WM_FAULT, "it asked for an undeclared input");
    return from_abi(decoding_->inputs[index]);
  }
  /// Optional: promises that the first input is restored for good up to here. See wm_decoding.
  void progress(std::uint64_t size) const {
    if (decoding_->struct_size > offsetof(wm_decoding, progress)) decoding_->progress(call(), size);
  }

 private:
  const wm_decoding* decoding_;
};

/// What a step declares; see wm_step. Its text must be constant.
struct StepInfo {
  std::uint32_t wire_version = 1;
  const char* outputs = nullptr;
  std::span<const Type> types = {};
  std::uint32_t inputs = 1;
  std::uint32_t min_contexts = 0;
  std::uint32_t max_contexts = 0;
};

namespace detail {

template <class Step>
wm_step step_table(const StepInfo& info) {
  auto table = sized_struct<wm_step>();
  table.wire_version = info.wire_version;
  table.input_count = info.inputs;
  table.min_contexts = info.min_contexts;
  table.max_contexts =
      info.max_contexts < info.min_contexts ? info.min_contexts : info.max_contexts;
  table.type_count = static_cast<std::uint32_t>(info.types.size());
  table.types = info.types.data();
  table.outputs = info.outputs;
  if constexpr (requires { &Step::plan; }) {
    table.plan = [](wm_call* call, const wm_encoding* encoding) {
      Encoder encoder(call, encoding);
      return guard(call, [&] { return Step::plan(encoder); });
    };
  }
  if constexpr (requires { &Step::memory; }) {
    table.memory = [](wm_call* call, std::uint64_t size) {
      std::uint64_t bytes = 0;
      guard(call, [&] { bytes = Step::memory(Call(call), size); });
      return bytes;
    };
  }
  table.create = [](wm_call* call, void** state) {
    return guard(call, [&] { *state = new Step(); });
  };
  table.destroy = [](void* state) { delete static_cast<Step*>(state); };
  table.encode = [](wm_call* call, void* state, const wm_encoding* encoding) {
    Encoder encoder(call, encoding);
    return guard(call, [&] { return static_cast<Step*>(state)->encode(encoder); });
  };
  table.decode = [](wm_call* call, void* state, const wm_decoding* decoding) {
    Decoder decoder(call, decoding);
    return guard_void(call, [&] { return static_cast<Step*>(state)->decode(decoder); });
  };
  return table;
}

}  // namespace detail
}  // namespace wm
