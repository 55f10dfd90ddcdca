// Every place of a few stretches is sought in the stretches before it. Repeats within one do not
// count, since runs would be no more common for a longer reach, and phrases are.
#include "pack/phrases.hpp"

#include <algorithm>
#include <cstring>

namespace weightmill {
namespace {

constexpr u64 kStretches = 4;
constexpr u64 kStretchBytes = 4 * kKiB;
constexpr u64 kShortestPhrase = 5;
constexpr int kPhraseSlotBits = 14;

struct PhraseCount {
  u64 matches = 0;
  u64 bytes = 0;
};

u64 phrase_slot(const std::uint8_t* phrase) {
  constexpr u64 kMultiplier = 0x9E3779B97F4A7C15;  // Of Fibonacci hashing.
  u64 word = 0;
  std::memcpy(&word, phrase, sizeof word);
  return (word << (64 - 8 * kShortestPhrase)) * kMultiplier >> (64 - kPhraseSlotBits);
}

PhraseCount count_phrases(Bytes bytes, Arena& scratch) {
  const Arena::Frame frame(scratch);
  const Buffer sample = scratch.allocate(kStretches * kStretchBytes + sizeof(u64));
  std::ranges::fill(sample.last(sizeof(u64)), 0);
  for (u64 stretch = 0; stretch < kStretches; ++stretch) {
    wm::copy(bytes.subspan(bytes.size() / kStretches * stretch, kStretchBytes),
             sample.subspan(stretch * kStretchBytes));
  }
  const Buffer table = scratch.allocate(sizeof(std::uint16_t) << kPhraseSlotBits);
  std::ranges::fill(table, 0);
  auto* places = reinterpret_cast<std::uint16_t*>(table.data());

  PhraseCount count;
  for (u64 start = kStretchBytes; start < kStretches * kStretchBytes; start += kStretchBytes) {
    for (u64 at = start - kStretchBytes; at < start; ++at) {
      places[phrase_slot(&sample[at])] = static_cast<std::uint16_t>(at);
    }
    const std::uint8_t* end = &sample[start + kStretchBytes];
    for (const std::uint8_t* at = &sample[start]; at + kShortestPhrase <= end; ++at) {
      const std::uint8_t* source = &sample[places[phrase_slot(at)]];
      if (std::memcmp(at, source, 4) != 0) continue;
      const u64 length = std::mismatch(at, end, source).first - at;
      if (length < kShortestPhrase) continue;
      ++count.matches;
      count.bytes += length;
      at += length - 1;
    }
  }
  return count;
}

}  // namespace

u64 size_by_phrases(Bytes bytes, u64 reach, u64 by_bytes, Arena& scratch) {
  constexpr u64 kFewestMatches = 16;  // Gaussian 16-bit floats have about 4 by chance.
  constexpr u64 kMatchBytes = 3;      // A distance and two lengths.
  constexpr u64 kWhole = 1024;
  if (bytes.size() < 2 * kStretches * kStretchBytes) return by_bytes;
  const PhraseCount count = count_phrases(bytes, scratch);
  if (count.matches < kFewestMatches) return by_bytes;
  // A phrase comes so many times within reach. All but its first are copies, which is about
  // times / (times + 2) of them.
  constexpr u64 kSought = (kStretches - 1) * kStretchBytes;
  constexpr u64 kSearched = kStretches / 2 * kStretchBytes;
  const u64 times = kWhole * count.bytes / kSought * reach / kSearched;
  const u64 copied = kWhole * times / (times + 2 * kWhole);
  const u64 as_copies = bytes.size() * kMatchBytes * count.matches / count.bytes;
  return std::min(by_bytes, (by_bytes * (kWhole - copied) + as_copies * copied) / kWhole);
}

}  // namespace weightmill
