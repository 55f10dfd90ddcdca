// The inner loops of the entropy coder: interleaved rANS with 31-bit states and 16-bit words.
//
// A table deals 2^P slots out to the symbols: each owns `frequency` of them, from `start` on. The
// low P bits of a state are a slot, and so name a symbol:
//
//      30                  P  P-1         0
//     |       quotient      |     slot     |
//
//     decode:  state = quotient * frequency + slot - start
//     encode:  quotient = state / frequency,  slot = start + state % frequency
//
// Renormalising keeps a state from 2^15 up to 2^31: the encoder writes its low word before it would
// overflow, and the decoder reads that word back once it has fallen short. One word is always
// enough. The decoder retraces the encoder's states backwards, so several coders, the *ways*, can
// take symbols by turns and share one stream of words with nothing to tell whose each is.
//
// J. Duda, "Asymmetric numeral systems", arXiv:1311.2540, has rANS.
// F. Giesen, "Interleaved entropy coders", arXiv:1402.3392, has the interleaving.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

namespace entropy {

inline constexpr int kWordBits = 16;
inline constexpr std::size_t kWordBytes = kWordBits / 8;
/// One short of a lane's 32, since SSE4 and AVX2 compare and convert only signed integers.
inline constexpr int kStateBits = 31;
inline constexpr std::uint32_t kLowestState = 1U << (kStateBits - kWordBits);

constexpr bool is_normalised(std::uint32_t state) {
  return state >= kLowestState && state >> kStateBits == 0;
}

/// Eight vectors of AVX2, so that the processor has work while a look-up or a product is pending.
inline constexpr std::size_t kManyWays = 64;
/// Eight of AVX-512.
inline constexpr std::size_t kMaxWays = 2 * kManyWays;
/// With fewer ways, symbols are coded one at a time.
inline constexpr std::size_t kFewestVectorWays = 16;

constexpr bool is_way_count(std::size_t ways) {
  return ways == 1 || ways == 4 || ways == kFewestVectorWays || ways == kManyWays ||
         ways == kMaxWays;
}

/// At the least P a decoding table takes 4 KiB, and 256 symbols still have four slots each.
/// The greatest is what an entry holds.
inline constexpr unsigned kMinPrecision = 10;
inline constexpr unsigned kMaxPrecision = 12;

// An entry is a symbol's slots, as the tables of both directions hold them:
//
//      31          20 19           8 7        0
//     |    others    |    start     |   tag    |
//
// `others` is 2^P - frequency, which fits twelve bits even if one symbol has every slot. The tag of
// a decoding table is the symbol. That of an encoding table is kEscapeTag or 0.
inline constexpr int kOthersShift = 20;
inline constexpr int kStartShift = 8;
inline constexpr std::uint32_t kStartMask = (1U << kMaxPrecision) - 1;
/// The symbol borrows the escape's slots, and is written as a literal.
inline constexpr std::uint32_t kEscapeTag = 1;

constexpr std::uint32_t make_entry(std::uint32_t others, std::uint32_t start, std::uint32_t tag) {
  return others << kOthersShift | start << kStartShift | tag;
}
constexpr std::uint32_t others_of(std::uint32_t entry) { return entry >> kOthersShift; }
constexpr std::uint32_t start_of(std::uint32_t entry) { return entry >> kStartShift & kStartMask; }

/// One table for each context, end to end: 256 entries by symbol for encoding, 2^precision by
/// slot for decoding.
struct Tables {
  const std::uint32_t* entries = nullptr;
  unsigned precision = kMaxPrecision;
  std::uint8_t last_context = 0;  ///< Higher contexts use this one's table.

  /// The table of the symbol at `index`. `contexts` may be null.
  [[nodiscard]] std::uint32_t choose(const std::uint8_t* contexts, std::size_t index) const {
    return contexts == nullptr ? 0 : std::min(contexts[index], last_context);
  }
};

/// Where an encoder writes. It goes from the last symbol to the first, so both move downwards.
struct Outputs {
  /// Writes those of up to kManyWays symbols that have their bit in `ways`.
  void put_literals(std::uint64_t ways, const std::uint8_t* symbols) {
    while (ways != 0) {
      const int way = 63 - std::countl_zero(ways);
      *--literals = symbols[way];
      ways ^= std::uint64_t{1} << way;
    }
  }

  std::uint8_t* words;
  std::uint8_t* literals;
};

/// The encoder stores whole vectors, which reach this many bytes below its words.
inline constexpr std::size_t kWordSlack = 16;

/// Encodes symbol i in way i mod `states.size()`. `contexts` may be null. There must be room for a
/// word and a literal for each symbol, and for kWordSlack.
Outputs encode_symbols(const Tables& tables, std::span<std::uint32_t> states,
                       std::span<const std::uint8_t> symbols, const std::uint8_t* contexts,
                       Outputs out);

/// Tuned: how many bytes ahead a decoder asks for its words.
inline constexpr std::size_t kWordsAhead = 1024;

/// Two stretches of memory that a decoder's caller will read or write next. Nothing need be there.
using Soon = std::array<std::span<const std::uint8_t>, 2>;

/// Decoding leaves the way to memory idle, so it asks for those bit by bit.
class Errand {
 public:
  /// It has asked for all after so many runs.
  Errand(const Soon& soon, std::size_t runs) {
    runs = std::max<std::size_t>(runs, 1);
    for (std::size_t i = 0; i < soon.size(); ++i) {
      next_[i] = soon[i].data();
      lines_[i] = (soon[i].size() / kLineBytes + runs - 1) / runs;
    }
  }

  void run() {
    for (std::size_t i = 0; i < next_.size(); ++i) {
      for (std::size_t line = 0; line < lines_[i]; ++line, next_[i] += kLineBytes)
        __builtin_prefetch(next_[i], 0, 2);
    }
  }
  void skip(std::size_t runs) {
    for (std::size_t i = 0; i < next_.size(); ++i) next_[i] += runs * lines_[i] * kLineBytes;
  }

 private:
  static constexpr std::size_t kLineBytes = 64;

  std::array<const std::uint8_t*, 2> next_{};
  std::array<std::size_t, 2> lines_{};
};

/// Decodes `symbols`, the first in `way`, and returns the next unread word. A word for each symbol
/// must be readable, whether it is needed or not. `contexts` may be null. The errand
/// runs once for each kManyWays symbols.
const std::uint8_t* decode_symbols(const Tables& tables, std::span<std::uint32_t> states,
                                   std::size_t way, std::span<std::uint8_t> symbols,
                                   const std::uint8_t* contexts, const std::uint8_t* words,
                                   Errand errand);

}  // namespace entropy
