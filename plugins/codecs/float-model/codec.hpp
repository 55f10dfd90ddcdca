// The codec's two directions, for one chunk.
#pragma once

#include <weightmill/sdk/step.hpp>

#include "codecs/float-model/bits.hpp"
#include "support/entropy/entropy.hpp"

namespace floats {

struct Header {
  Number type;    ///< Of the chunk.
  Number number;  ///< What was coded: the same, or a narrower type that holds every value.
  Method method;
};

struct Effort {
  bool close = false;    ///< Contexts and a close fit, instead of ranks and a quick one.
  std::size_t rank = 0;  ///< The most factors of a close fit.
};

/// Where the bits that are not entropy-coded lie, at the start of a modelled stream.
struct RawLayout {
  RawLayout(Number number, Method method, std::size_t numbers)
      : count(numbers),
        planes(low_planes(number)),
        field(method == Method::kRanks ? Field::kCode : Field::kMantissa),
        whole_spare(has_window(number) && method == Method::kRanks),
        packed_spare(has_window(number) != (method == Method::kRanks)),
        shared_spare(method == Method::kFineRanks) {}

  /// Where the spare bits of the number at `first` are.
  [[nodiscard]] std::size_t spare_at(std::size_t first) const {
    if (shared_spare) return first / 2;
    if (packed_spare) return planes * count + packed_size(field, first);
    return planes * count + (whole_spare ? first : 0);
  }
  [[nodiscard]] std::size_t size() const { return spare_at(count); }

  /// The first of the fields that hold something of the numbers from `first` up to `last`.
  [[nodiscard]] wm::Bytes plane(wm::Bytes raw, std::size_t first, std::size_t last) const {
    last = std::min(last, count);
    return planes != 0 ? raw.first(last).subspan(first)
                       : raw.first(spare_at(last)).subspan(spare_at(first));
  }

  /// The remainder of the numbers from `first` on. Packed spare bits pass through `tile`.
  template <class Byte>
  [[nodiscard]] Remainder<Byte> remainder(Byte* raw, std::size_t first, std::uint8_t* tile) const {
    Remainder<Byte> result{.spare = whole_spare ? raw + spare_at(first) : tile};
    for (std::size_t plane = 0; plane < planes; ++plane)
      result.low[plane] = raw + plane * count + first;
    return result;
  }

  std::size_t count;
  std::size_t planes;
  Field field;
  bool whole_spare;   ///< Code and mantissa bits fill a byte together.
  bool packed_spare;  ///< There is only one of the two.
  bool shared_spare;  ///< Two numbers fill a byte.
};

/// Lets the host take the checksum of the numbers so far, while the last of them are in cache.
void report_progress(const auto& step, std::size_t numbers, std::size_t width) {
  constexpr std::size_t kBytesAtOnce = 8192;  // Tuned: calls against room in the first-level cache.
  if (numbers * width % kBytesAtOnce == 0) step.progress(numbers * width);
}

/// Emits the chunk's one stream, and returns how it was coded.
Header encode(const wm::Encoder& step, Number type, Effort effort, entropy::BlockEncoder& coder);
void decode(const wm::Decoder& step, Header header, entropy::BlockDecoder& coder);

}  // namespace floats
