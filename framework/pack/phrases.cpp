// Every place of a few stretches is sought in the stretches before it. Repeats within one do not
// count, since runs would be no more common for a longer reach, and phrases are.
#include "pack/phrases.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace weightmill {
namespace {

constexpr u64 kStretchBytes = 4 * kKiB;
constexpr int kPhraseSlotBits = 14;

struct PhraseCount {
  u64 matches = 0;
  u64 bytes = 0;
};

/// The first `Length` bytes there.
template <u64 Length>
u64 phrase_at(const std::uint8_t* place) {
  u64 word = 0;
  std::memcpy(&word, place, sizeof word);
  return word << (64 - 8 * Length);
}

u64 phrase_slot(u64 phrase) {
  constexpr u64 kMultiplier = 0x9E3779B97F4A7C15;  // Of Fibonacci hashing.
  return phrase * kMultiplier >> (64 - kPhraseSlotBits);
}

template <u64 Shortest>
PhraseCount count_phrases(Bytes bytes, Arena& scratch) {
  const Arena::Frame frame(scratch);
  const Buffer sample = scratch.allocate(kPhraseStretches * kStretchBytes + sizeof(u64));
  std::ranges::fill(sample.last(sizeof(u64)), 0);
  for (u64 stretch = 0; stretch < kPhraseStretches; ++stretch) {
    wm::copy(bytes.subspan(bytes.size() / kPhraseStretches * stretch, kStretchBytes),
             sample.subspan(stretch * kStretchBytes));
  }
  const Buffer table = scratch.allocate(sizeof(std::uint16_t) << kPhraseSlotBits);
  std::ranges::fill(table, 0);
  auto* places = reinterpret_cast<std::uint16_t*>(table.data());

  PhraseCount count;
  for (u64 start = kStretchBytes; start < kPhraseStretches * kStretchBytes;
       start += kStretchBytes) {
    for (u64 at = start - kStretchBytes; at < start; ++at) {
      places[phrase_slot(phrase_at<Shortest>(&sample[at]))] = static_cast<std::uint16_t>(at);
    }
    const std::uint8_t* end = &sample[start + kStretchBytes];
    for (const std::uint8_t* at = &sample[start]; at + Shortest <= end; ++at) {
      const u64 phrase = phrase_at<Shortest>(at);
      const std::uint8_t* source = &sample[places[phrase_slot(phrase)]];
      if (phrase_at<Shortest>(source) != phrase) continue;
      const u64 length = std::mismatch(at, end, source).first - at;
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
  constexpr u64 kLengthBits = 4;      // What a match takes besides its distance.
  constexpr u64 kWhole = 1024;
  if (bytes.size() < kLeastForPhrases) return by_bytes;
  // Only where bytes are nearly noise can a match of three or four pay.
  const bool is_dear = 8 * by_bytes >= 7 * bytes.size();
  const PhraseCount count =
      is_dear ? count_phrases<3>(bytes, scratch) : count_phrases<5>(bytes, scratch);
  if (count.matches < kFewestMatches) return by_bytes;
  // A phrase comes so many times within reach. All but its first are copies, which is about
  // times / (times + 2) of them.
  constexpr u64 kSought = (kPhraseStretches - 1) * kStretchBytes;
  constexpr u64 kSearched = kPhraseStretches / 2 * kStretchBytes;
  const u64 times = kWhole * count.bytes / kSought * reach / kSearched;
  const u64 copied = kWhole * times / (times + 2 * kWhole);
  const u64 stock = kSearched * kSought / count.bytes;
  const u64 match_bits = is_dear ? std::bit_width(stock) - 1 + kLengthBits : 24;
  const u64 as_copies = bytes.size() * match_bits * count.matches / (8 * count.bytes);
  return std::min(by_bytes, (by_bytes * (kWhole - copied) + as_copies * copied) / kWhole);
}

}  // namespace weightmill
