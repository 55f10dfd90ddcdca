#include "wrap.hpp"

#include <algorithm>

#include "coder.hpp"

namespace xz {
namespace {

/// Calls `use` with the settings of the threaded encoder. Its blocks, and so its bytes, are the
/// same for one thread as for many.
template <class Use>
auto with_threaded(const wm::Call& call, unsigned threads, Use use) {
  const std::uint64_t block_size = call.integer("block_mib") << 20;
  lzma_options_lzma settings = options(call, block_size != 0 ? block_size : UINT64_MAX);
  const auto filters = chain(settings);
  lzma_mt threaded{};
  threaded.threads = std::max(threads, 1U);
  threaded.block_size = block_size;
  threaded.filters = filters.data();
  threaded.check = LZMA_CHECK_CRC64;
  return use(&threaded);
}

class Stream final : public wm::Flow {
 public:
  Stream(const wm::Call& call, unsigned threads) : encoding_(true) {
    check_start(with_threaded(call, threads, [&](const lzma_mt* threaded) {
      return lzma_stream_encoder_mt(coder_.stream(), threaded);
    }));
  }
  explicit Stream(std::uint64_t memory_limit) : encoding_(false) {
    check_start(lzma_stream_decoder(coder_.stream(), memory_limit, LZMA_CONCATENATED));
  }

  bool run(wm::Bytes& input, wm::Buffer& output, bool last) override {
    const bool finish = last && input.empty();
    const lzma_ret result = coder_.run(input, output, finish ? LZMA_FINISH : LZMA_RUN);
    if (result == LZMA_STREAM_END) return false;
    const bool waiting = result == LZMA_BUF_ERROR && (!finish || output.empty());
    if (result == LZMA_OK || waiting) return true;
    if (encoding_) wm::fail(WM_FAULT, "liblzma failed (", int{result}, ")");
    if (result == LZMA_MEMLIMIT_ERROR) {
      wm::fail(WM_ENVIRONMENT, "the xz dictionary needs ", lzma_memusage(coder_.stream()),
               " bytes, more than the memory limit of ", lzma_memlimit_get(coder_.stream()),
               ": raise --memory");
    }
    fail_decoding(result);
  }

 private:
  Coder coder_;
  bool encoding_;
};

}  // namespace

unsigned Wrap::bid(std::string_view /*path*/, wm::Bytes head) {
  constexpr std::array<std::uint8_t, 6> kMagic{0xFD, '7', 'z', 'X', 'Z', 0};
  return wm::as_text(head).starts_with(wm::as_text(kMagic)) ? 100 : 0;
}

std::uint64_t Wrap::memory(const wm::Call& call, unsigned threads) {
  return with_threaded(call, threads, lzma_stream_encoder_mt_memusage);
}

std::unique_ptr<wm::Flow> Wrap::encoder(const wm::Call& call, unsigned threads) {
  return std::make_unique<Stream>(call, threads);
}

std::unique_ptr<wm::Flow> Wrap::decoder(std::uint64_t memory_limit) {
  return std::make_unique<Stream>(memory_limit);
}

}  // namespace xz
