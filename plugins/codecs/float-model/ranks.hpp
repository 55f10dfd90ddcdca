// Kernels of the fast method, whose steps are quarters of an octave. The model's Order turns each
// residual into a *code*, whose middle four bits are a *symbol* for the entropy coder. The eight
// codes of a symbol are about equally likely, so their three other bits are stored in the spare
// byte.
//
//     bit        7 6 5 4 3 2 1 0
//     residual   s b h t t t t t     b: beyond the codes, an exception.  h: high, so reordered
//     code       c 0 y y y y c c     y: the symbol, which the kernels leave in these bits
//
// The three commonest symbols, 13 to 15, may have *short codes* of two bits, 1 to 3. Then 0 stands
// for a *rare* symbol, and only those are entropy-coded.
#pragma once

#include "codecs/float-model/bits.hpp"
#include "codecs/float-model/model.hpp"

namespace floats {

inline constexpr std::uint8_t kBeyond = 0x40;

inline constexpr std::size_t kSymbolCount = 16;
inline constexpr std::size_t kRareSymbols = 13;
inline constexpr int kSymbolShift = 2;
inline constexpr std::uint8_t kSymbolMask = (kSymbolCount - 1) << kSymbolShift;
inline constexpr int kShortBits = 2;
inline constexpr std::size_t kShortsPerByte = 8 / kShortBits;

/// Replaces each lead by its symbol and adds its other bits to `spare`. Residuals that have no code
/// get the lowest, and their positions plus `first` are added to `outside`.
void rank(const Reordering& to_codes, wm::Buffer leads, const std::uint8_t* predictions,
          std::uint8_t* spare, std::size_t first, std::vector<std::uint32_t>& outside);

/// Writes two bits for each symbol, which name the three commonest, and moves all others to `rare`,
/// which may be the symbols or lie before them. Returns the end of those.
std::uint8_t* shorten(wm::Bytes symbols, std::uint8_t* shorts, std::uint8_t* rare);

/// A run of numbers, as the method of ranks stores them.
struct Ranked {
  std::uint8_t window;
  wm::Bytes predictions;
  const std::uint8_t* shorts;  ///< Null if there are no short codes.
  /// The entropy-coded symbols. One for each number must be readable, and kSlack more.
  const std::uint8_t* symbols;
  Remainder<const std::uint8_t> remainder;
};

/// Undoes `shorten`, `rank` and `split` in one pass. Returns how many of the symbols it took.
std::size_t restore(Number number, const Reordering& to_residuals, const Ranked& ranked,
                    std::uint8_t* numbers);

/// Puts two symbols in each byte. The pairs may start where the symbols do. Both may go kSlack
/// pairs past the end.
void pair_up(const std::uint8_t* symbols, wm::Buffer pairs);
void unpair(wm::Bytes pairs, std::uint8_t* symbols);

}  // namespace floats
