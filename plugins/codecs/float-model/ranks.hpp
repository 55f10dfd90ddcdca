// Kernels of the fast method. A residual becomes a code by its rank; the code's middle four bits
// are its symbol, held in place (bits 2 to 5), and its other three bits are spare.
#pragma once

#include "codecs/float-model/model.hpp"

namespace floats {

/// An Order, ready to apply to bytes that hold a sign and six bits of magnitude.
struct Reordering {
  explicit Reordering(const Order& order);

  /// The bits to flip. The upper 16 entries of each sign apply on top of the lower 16.
  Order changes{};
};

/// Replaces each head by its symbol and adds its other bits to `spare`. Residuals that have no code
/// get the lowest, and their positions plus `first` are added to `outside`.
void rank(const Reordering& to_codes, wm::Buffer heads, const std::uint8_t* predictions,
          std::uint8_t* spare, std::size_t first, std::vector<std::uint32_t>& outside);
void unrank(const Reordering& to_residuals, const std::uint8_t* symbols, const std::uint8_t* spare,
            wm::Buffer residuals);

/// Writes two bits for each symbol, which name the three commonest, and moves all others to `rare`,
/// which may be the symbols or lie before them. Returns the end of those.
std::uint8_t* shorten(wm::Bytes symbols, std::uint8_t* shorts, std::uint8_t* rare);
/// Returns the next unused rare symbol. It may read one for each symbol, and kSlack more.
const std::uint8_t* lengthen(const std::uint8_t* shorts, const std::uint8_t* rare,
                             wm::Buffer symbols);

/// Puts two symbols in each byte. The pairs may start where the symbols do. Both may go kSlack
/// pairs past the end.
void pair_up(const std::uint8_t* symbols, wm::Buffer pairs);
void unpair(wm::Bytes pairs, std::uint8_t* symbols);

}  // namespace floats
