// All that the method of the matrix stores besides its terms and codes.
#pragma once

#include "codecs/packed-model/matrix.hpp"
#include "support/entropy/entropy.hpp"

namespace packed {

inline constexpr std::size_t kMaxRank = 32;
/// A running mean counts its first guess as this many values or more, which keeps its products
/// within 31 bits.
inline constexpr unsigned kLeastTrust = 3;
inline constexpr unsigned kMostTrust = 1023;
/// In eighths of an octave.
inline constexpr int kMostSpread = 16;

/// How the codes of a lane share scales.
struct Groups {
  std::size_t steps = 1;
  std::size_t phase = 0;  ///< The steps of the first group that lie before the chunk.
  /// Codes up to `low` and from `high` up are *peaks*. A quantiser gives each group one, or both.
  unsigned low = 0;
  unsigned high = 0;
  unsigned mean_trust = kMostTrust;
  unsigned spread_trust = kMostTrust;
};

/// A mean of low rank: the sum over k of gains[k] x by_step[k][step] x by_lane[k][lane].
struct Factors {
  std::vector<std::uint16_t> gains;
  std::vector<std::int8_t> by_step;
  std::vector<std::int8_t> by_lane;
};

struct Model {
  Alphabet alphabet;
  Shape shape;
  Groups groups;
  int zero = 0;                      ///< The value that stands for a weight of zero.
  unsigned usual = 1;                ///< The mean distance of the values from that, at most 255.
  unsigned centre_unit = 0;          ///< Scales a predicted mean to its bucket.
  std::vector<std::int8_t> spreads;  ///< Of each step, over the usual.
  Factors factors;

  [[nodiscard]] int value(unsigned code) const { return alphabet.value(code) - zero; }
  /// 256 over a step's spread.
  [[nodiscard]] int narrowing(std::size_t step) const {
    constexpr std::array kEighths{1024, 939, 861, 790, 724, 664, 609, 558};
    const int eighths = spreads[step] + kMostSpread;
    return kEighths[eighths % 8] >> eighths / 8;
  }
};

void write_model(const Model& model, entropy::BlockEncoder& blocks, wm::Builder& out);
/// For a chunk of `size` bytes.
Model read_model(wm::Cursor& in, std::size_t size, entropy::BlockDecoder& blocks);

}  // namespace packed
