#include <weightmill/plugin.hpp>

#include <algorithm>
#include <optional>

#include "support/entropy/entropy.hpp"
#include "support/sampler/sampler.hpp"

namespace {

/// Gives each of `count` symbols its context: a context stream may have one byte for each run of
/// equally many symbols. Returns nothing if its size does not divide the count.
std::optional<wm::Bytes> spread(const wm::Call& call, wm::Bytes contexts, std::size_t count) {
  if (contexts.size() == count) return contexts;
  if (contexts.empty() || count % contexts.size() != 0) return std::nullopt;
  const std::size_t run = count / contexts.size();
  const wm::Buffer spread = call.scratch<std::uint8_t>(count);
  for (std::size_t at = 0; at < contexts.size(); ++at)
    std::ranges::fill(spread.subspan(at * run, run), contexts[at]);
  return spread;
}

class Entropy {
 public:
  /// Spread contexts, words and literals, and the tables of 256 contexts.
  static std::uint64_t memory(const wm::Call& /*call*/, std::uint64_t size) {
    return 4 * size + (4 << 20);
  }

  bool encode(wm::Encoder& step) {
    const wm::Bytes symbols = step.input().bytes;
    if (symbols.empty() || symbols.size() > UINT32_MAX) return false;
    if (step.flag("decline_repeats") && sampler::favours_matching(symbols, 1)) return false;

    std::optional<wm::Bytes> contexts;
    if (step.context_count() != 0) {
      contexts = spread(step, step.context().bytes, symbols.size());
      if (!contexts)
        step.note("the context's size does not divide the stream's, so it is not used");
    }
    const wm::Buffer out = step.allocate(entropy::bound(symbols.size()));
    const entropy::Options options{.sample = static_cast<std::size_t>(step.integer("sample"))};
    const std::size_t size = encoder_.encode(symbols, contexts.value_or(wm::Bytes()), out, options);
    if (size >= symbols.size()) return false;
    step.emit(out.first(size));
    return true;
  }

  void decode(wm::Decoder& step) {
    step.expect_streams(1);
    step.header().expect_end();
    const wm::Buffer symbols = step.restored();
    std::optional<wm::Bytes> contexts;
    if (step.context_count() != 0) contexts = spread(step, step.context(), symbols.size());
    wm::Cursor in(step.stream(), "the entropy block");
    decoder_.decode(in, contexts.value_or(wm::Bytes()), symbols);
    in.expect_end();
  }

 private:
  entropy::BlockEncoder encoder_;
  entropy::BlockDecoder decoder_;
};

}  // namespace

WEIGHTMILL_PLUGINS(
    wm::Plugin("entropy", "Codes bytes by their frequencies, optionally within contexts")
        .integer("sample", 0, {0, 1 << 30}, "fit tables to about this many bytes; 0 counts all")
        .flag("decline_repeats", false, "leave masks, runs and repeated rows to the next step")
        .codec<Entropy>({.max_contexts = 1}))
