#include "wrap.hpp"

#include <algorithm>
#include <optional>

#include "coder.hpp"

namespace brotli {
namespace {

constexpr std::size_t kStageSize = std::size_t{1} << 20;

/// The library's output depends on how its input is cut, so it is given stages of one size.
class Encoding final : public wm::Flow {
 public:
  explicit Encoding(const wm::Call& call) : compressor_(Settings::of(call, UINT64_MAX)) {}

  bool run(wm::Bytes& input, wm::Buffer& output, bool last) override {
    if (!draining_) {
      const wm::Bytes taken = input.first(std::min(input.size(), kStageSize - staged_));
      wm::copy(taken, wm::Buffer(stage_).subspan(staged_));
      input = input.subspan(taken.size());
      staged_ += taken.size();
      if (staged_ < kStageSize && !last) return true;
      unsent_ = wm::Bytes(stage_).first(staged_);
    }
    const bool final = staged_ < kStageSize;
    const auto operation = final ? BROTLI_OPERATION_FINISH : BROTLI_OPERATION_PROCESS;
    draining_ = !compressor_.run(unsent_, output, operation);
    if (draining_) return true;
    staged_ = 0;
    return !final;
  }

 private:
  Compressor compressor_;
  std::vector<std::uint8_t> stage_ = std::vector<std::uint8_t>(kStageSize);
  std::size_t staged_ = 0;
  wm::Bytes unsent_;
  bool draining_ = false;
};

class Decoding final : public wm::Flow {
 public:
  explicit Decoding(std::uint64_t memory_limit) : memory_limit_(memory_limit) { start_stream(); }

  bool run(wm::Bytes& input, wm::Buffer& output, bool last) override {
    if (!stream_ && input.empty()) return !last;
    Decompressor& stream = stream_ ? *stream_ : start_stream();
    const BrotliDecoderResult result = stream.run(input, output);
    if (result == BROTLI_DECODER_RESULT_NEEDS_MORE_INPUT && last) {
      wm::damaged("truncated: the brotli data ends inside a stream");
    }
    if (result == BROTLI_DECODER_RESULT_SUCCESS) stream_.reset();
    return true;
  }

 private:
  Decompressor& start_stream() {
    return stream_.emplace(Decompressor::Windows::kLarge, memory_limit_);
  }

  std::uint64_t memory_limit_;
  std::optional<Decompressor> stream_;
};

}  // namespace

// The format has no magic number.
unsigned Wrap::bid(std::string_view path, wm::Bytes /*head*/) {
  return path.ends_with(".br") ? 100 : 1;
}

std::uint64_t Wrap::memory(const wm::Call& call, unsigned /*threads*/) {
  return kStageSize + Settings::of(call, UINT64_MAX).memory();
}

std::unique_ptr<wm::Flow> Wrap::encoder(const wm::Call& call, unsigned /*threads*/) {
  return std::make_unique<Encoding>(call);
}

std::unique_ptr<wm::Flow> Wrap::decoder(std::uint64_t memory_limit) {
  return std::make_unique<Decoding>(memory_limit);
}

}  // namespace brotli
