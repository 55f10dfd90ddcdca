// libbrotli's encoder and decoder. Each does one stream: the library cannot reset them.
#pragma once

#include <weightmill/sdk/call.hpp>

#include <brotli/decode.h>
#include <brotli/encode.h>

#include <memory>

namespace brotli {

struct Settings {
  std::uint32_t level;
  std::uint32_t window_log;
  std::uint32_t block_log;
  BrotliEncoderMode mode;
  bool literal_contexts;
  std::uint64_t size;

  /// The recipe's, with a window no larger than an input of this size needs.
  static Settings of(const wm::Call& call, std::uint64_t size);
  [[nodiscard]] std::uint64_t memory() const;
};

class Compressor {
 public:
  explicit Compressor(const Settings& settings);

  /// Moves both spans past what it used. Returns whether all input is taken and nothing is waiting
  /// for room in the output.
  bool run(wm::Bytes& input, wm::Buffer& output, BrotliEncoderOperation operation);

 private:
  std::unique_ptr<BrotliEncoderState, decltype(&BrotliEncoderDestroyInstance)> state_;
};

class Decompressor {
 public:
  /// Standard windows take at most 16 MiB, and large ones up to 1 GiB.
  enum class Windows { kStandard, kLarge };

  Decompressor(Windows windows, std::uint64_t memory_limit);
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;

  /// Moves both spans past what it used. Fails instead of returning an error.
  BrotliDecoderResult run(wm::Bytes& input, wm::Buffer& output);

 private:
  static void* allocate(void* self, std::size_t size);

  std::uint64_t memory_limit_;
  bool over_limit_ = false;
  std::unique_ptr<BrotliDecoderState, decltype(&BrotliDecoderDestroyInstance)> state_;
};

}  // namespace brotli
