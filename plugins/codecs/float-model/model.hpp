// What is known about a chunk's numbers before they are read: each row and column has a scale of
// its own, and the numbers may have a mean of low rank.
#pragma once

#include <weightmill/sdk/bytes.hpp>

#include <new>
#include <vector>

#include "codecs/float-model/order.hpp"
#include "support/entropy/entropy.hpp"

namespace floats {

// These limits are part of the wire format.
inline constexpr std::size_t kMinRowLength = 32;
inline constexpr std::size_t kMaxRowLength = std::size_t{1} << 18;
inline constexpr std::size_t kMaxFactors = 8;
/// Four contexts for each class fill a byte.
inline constexpr std::size_t kMaxClasses = 64;
inline constexpr std::size_t kMaxLeaningClasses = 32;

template <class Value>
struct VectorAligned {
  using value_type = Value;
  static constexpr std::align_val_t kAlignment{kSlack};

  static Value* allocate(std::size_t count) {
    return static_cast<Value*>(::operator new(count * sizeof(Value), kAlignment));
  }
  static void deallocate(Value* values, std::size_t) { ::operator delete(values, kAlignment); }
  bool operator==(const VectorAligned&) const = default;
};

/// A value for each column, then kSlack zeros. Kernels load whole vectors of it for every row.
template <class Value>
using Columns = std::vector<Value, VectorAligned<Value>>;

inline Columns<std::uint8_t> padded(wm::Bytes offsets) {
  Columns<std::uint8_t> columns(offsets.size() + kSlack);
  wm::copy(offsets, columns);
  return columns;
}

/// A matrix of rank one: gain x rows[r] x columns[c] / 256.
struct Factor {
  std::uint8_t gain = 0;
  std::vector<std::int8_t> rows;
  Columns<std::int16_t> columns;  ///< Each fits a byte.
};

struct Model {
  std::size_t row_length = 0;
  /// A row's offset plus a column's is the number's prediction (ranks), or its scale in eighths
  /// of an octave (contexts and leaning).
  std::vector<std::uint8_t> rows;
  Columns<std::uint8_t> columns;

  Order order;               ///< Ranks and fine ranks only.
  bool short_codes = false;  ///< Ranks only.

  // Contexts and leaning only.
  std::vector<Factor> spreads;  ///< Add to the scale, in eighths of an octave.
  std::vector<Factor> means;    ///< In classes.
  std::uint8_t last_class = 0;
};

void write_model(const Model& model, Method method, entropy::BlockEncoder& coder, wm::Builder& out);
/// Reads the model of `count` numbers, which must be some.
Model read_model(std::size_t count, Method method, entropy::BlockDecoder& coder, wm::Cursor& in);

}  // namespace floats
