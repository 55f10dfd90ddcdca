// liblzma's stream and options.
#pragma once

#include <weightmill/sdk/call.hpp>

#include <lzma.h>

#include <array>

namespace xz {

/// Starting a stream again reuses its memory.
class Coder {
 public:
  Coder() = default;
  Coder(const Coder&) = delete;
  Coder& operator=(const Coder&) = delete;
  ~Coder() { lzma_end(&stream_); }

  [[nodiscard]] lzma_stream* stream() { return &stream_; }
  /// Moves both spans past what it used.
  lzma_ret run(wm::Bytes& input, wm::Buffer& output, lzma_action action);

 private:
  lzma_stream stream_{};
};

/// Fails unless `result` says that a stream was started.
void check_start(lzma_ret result);
/// Fails with the meaning of a decoder's error.
[[noreturn]] void fail_decoding(lzma_ret result);

/// The recipe's settings, with a dictionary no larger than an input of this size needs.
lzma_options_lzma options(const wm::Call& call, std::uint64_t size);
std::uint32_t dictionary_for(std::uint64_t size);

/// A filter chain of LZMA2 alone, which points at `settings`.
inline std::array<lzma_filter, 2> chain(lzma_options_lzma& settings) {
  return {{{LZMA_FILTER_LZMA2, &settings}, {LZMA_VLI_UNKNOWN, nullptr}}};
}

}  // namespace xz
