// Shorthand for vectors of bytes. Highway includes this once for each target, hence the toggle.
#if defined(FLOATS_VECTORS_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef FLOATS_VECTORS_HPP
#undef FLOATS_VECTORS_HPP
#else
#define FLOATS_VECTORS_HPP
#endif

#include <hwy/highway.h>

#include <array>
#include <cstdint>
#include <vector>

HWY_BEFORE_NAMESPACE();
namespace floats::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

/// The format arranges bytes in lines of this many, whatever the vectors hold.
inline constexpr std::size_t kLine = 32;

using ByteTag = hn::CappedTag<std::uint8_t, kLine>;
using Vector = hn::Vec<ByteTag>;
inline constexpr ByteTag kBytes;
inline constexpr std::size_t kLanes = hn::MaxLanes(kBytes);

HWY_INLINE Vector load(const std::uint8_t* from) { return hn::LoadU(kBytes, from); }
HWY_INLINE void store(Vector vector, std::uint8_t* to) { hn::StoreU(vector, kBytes, to); }
HWY_INLINE Vector all(std::uint8_t byte) { return hn::Set(kBytes, byte); }
HWY_INLINE Vector keep(Vector vector, std::uint8_t bits) { return hn::And(vector, all(bits)); }

HWY_INLINE std::uint64_t bits_of(hn::Mask<ByteTag> lanes) {
  std::uint64_t bits = 0;
  hn::StoreMaskBits(kBytes, lanes, reinterpret_cast<std::uint8_t*>(&bits));
  return bits;
}

HWY_INLINE void add_positions(hn::Mask<ByteTag> lanes, std::size_t first,
                              std::vector<std::uint32_t>& positions) {
  for (std::uint64_t set = bits_of(lanes); set != 0; set &= set - 1) {
    positions.push_back(
        static_cast<std::uint32_t>(first + hwy::Num0BitsBelowLS1Bit_Nonzero64(set)));
  }
}

}  // namespace floats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
