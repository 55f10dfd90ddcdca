#include "pack/landmarks.hpp"

#include <algorithm>
#include <array>

#include "base/hash.hpp"

namespace weightmill {
namespace {

/// A place is chosen by a gear hash (Xia and others, FastCDC) of so many bytes before it.
constexpr u64 kGearBytes = 16;

/// A number for each byte, from SplitMix64.
constexpr auto kGears = [] {
  std::array<u64, 256> gears{};
  u64 state = 0;
  for (u64& gear : gears) {
    gear = state += 0x9E3779B97F4A7C15;
    gear = (gear ^ gear >> 30) * 0xBF58476D1CE4E5B9;
    gear = (gear ^ gear >> 27) * 0x94D049BB133111EB;
    gear ^= gear >> 31;
  }
  return gears;
}();

/// The start of `bytes` that holds too much to come twice by chance, or nothing if they do not.
/// Only a byte that differs from the one a word before it counts, so sparse data has long keys.
Bytes key_of(Bytes bytes) {
  constexpr u64 kWord = 4;
  constexpr u64 kChanges = 28;
  constexpr u64 kLongestKey = 4 * kKiB;
  u64 changes = 0;
  for (u64 end = kWord; end < std::min<u64>(bytes.size(), kLongestKey); ++end) {
    changes += bytes[end] != bytes[end - kWord] ? 1 : 0;
    if (changes == kChanges) return bytes.first(end + 1);
  }
  return {};
}

}  // namespace

std::vector<u64> landmarks_of(Bytes bytes, u64 spacing) {
  std::vector<u64> landmarks;
  const u64 bar = UINT64_MAX / spacing;
  u64 gear = 0;
  u64 resume = kGearBytes;
  for (u64 end = 0; end < bytes.size();) {
    gear = (gear << 64 / kGearBytes) + kGears[bytes[end++]];
    if (gear > bar || end < resume) continue;
    // A short pattern may be chosen at each of its turns.
    const Bytes key = key_of(bytes.subspan(end - kGearBytes));
    resume = end + (key.empty() ? kKiB : key.size() / 4);
    if (!key.empty()) landmarks.push_back(xxh3(key));
  }
  std::ranges::sort(landmarks);
  landmarks.erase(std::unique(landmarks.begin(), landmarks.end()), landmarks.end());
  return landmarks;
}

}  // namespace weightmill
