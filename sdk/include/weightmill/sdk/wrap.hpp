// Codecs around a whole file. A wrap is a class with
//
//   static unsigned bid(std::string_view path, wm::Bytes head);
//   static std::uint64_t memory(const wm::Call&, unsigned threads);
//   static std::unique_ptr<wm::Flow> encoder(const wm::Call&, unsigned threads);
//   static std::unique_ptr<wm::Flow> decoder(std::uint64_t memory_limit);
#pragma once

#include <weightmill/sdk/call.hpp>

#include <memory>

namespace wm {

class Flow {
 public:
  Flow() = default;
  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;
  virtual ~Flow() = default;

  /// Makes progress, and moves the starts of `input` and `output` past what it used. `last` says
  /// that no input follows. Returns false once the last input is consumed and all is produced.
  virtual bool run(Bytes& input, Buffer& output, bool last) = 0;
};

namespace detail {

template <class Wrap>
wm_wrap wrap_table() {
  auto table = sized_struct<wm_wrap>();
  table.bid = bid<Wrap>;
  table.memory = [](wm_call* call, std::uint32_t threads) {
    std::uint64_t bytes = 0;
    guard(call, [&] { bytes = Wrap::memory(Call(call), threads); });
    return bytes;
  };
  table.begin_encode = [](wm_call* call, std::uint32_t threads, void** state) {
    return guard(call, [&] {
      std::unique_ptr<Flow> flow = Wrap::encoder(Call(call), threads);
      *state = flow.release();
    });
  };
  table.begin_decode = [](wm_call* call, std::uint64_t memory_limit, void** state) {
    return guard(call, [&] {
      std::unique_ptr<Flow> flow = Wrap::decoder(memory_limit);
      *state = flow.release();
    });
  };
  table.run = [](wm_call* call, void* state, wm_flow* flow) {
    return guard(call, [&] {
      Bytes input = from_abi(flow->input);
      Buffer output = from_abi(flow->output);
      const bool more = static_cast<Flow*>(state)->run(input, output, flow->last != 0);
      flow->input = to_abi(input);
      flow->output = to_abi(output);
      return more;
    });
  };
  table.end = [](void* state) { delete static_cast<Flow*>(state); };
  return table;
}

}  // namespace detail
}  // namespace wm
