#include "conformance/data.hpp"

#include <algorithm>
#include <array>

namespace weightmill::conformance {
namespace {

/// SplitMix64.
u64 next_random(u64& state) {
  u64 word = state += 0x9E3779B97F4A7C15;
  word = (word ^ (word >> 30)) * 0xBF58476D1CE4E5B9;
  word = (word ^ (word >> 27)) * 0x94D049BB133111EB;
  return word ^ (word >> 31);
}

}  // namespace

Data make_data(Pattern pattern, u64 size, u64 block_bytes, u64 seed) {
  constexpr std::array<std::uint8_t, 4> kConstants{0x00, 0xFF, 0x80, 0x3C};
  Data data(size, kConstants[next_random(seed) % kConstants.size()]);
  if (pattern == Pattern::kConstant) return data;
  u64 place = 0;
  for (std::uint8_t& byte : data) {
    const u64 word = next_random(seed);
    place = place == block_bytes ? 1 : place + 1;
    const bool is_skewed =
        pattern == Pattern::kSkewed || (pattern == Pattern::kNumbers && place == block_bytes);
    u64 value = is_skewed ? 0x28 + place % 4 + (word & 7) + (word >> 3 & 7) + (word & 0x80) : word;
    if (pattern == Pattern::kCodes) value = word & (0x1F | (word >> 8 & 0x20));
    // One in 256 is an outlier, as the escapes of a coder need.
    byte = static_cast<std::uint8_t>(word >> 56 != 0 ? value : word);
  }
  constexpr u64 kValues = 12;
  for (u64 at = kValues * block_bytes; pattern == Pattern::kFewValues && at + block_bytes <= size;
       at += block_bytes) {
    std::copy_n(&data[next_random(seed) % kValues * block_bytes], block_bytes, &data[at]);
  }
  return data;
}

std::string describe_data(Pattern pattern, u64 size) {
  constexpr std::array kNames{" constant",   " skewed",    " random",
                              " float-like", " code-like", " repeating"};
  return cat(size, kNames[static_cast<std::size_t>(pattern)], size == 1 ? " byte" : " bytes");
}

void for_each_damage(const Data& bytes, u64 places,
                     const std::function<void(const std::string&, const Data&)>& use) {
  const u64 size = bytes.size();
  Data damaged = bytes;
  damaged.push_back(0xFF);
  use("with a byte added", damaged);
  damaged.pop_back();
  if (size == 0) return;
  use("set to zeros", Data(size, 0));
  use("set to 0xFF", Data(size, 0xFF));

  u64 seed = size;
  for (u64 turn = 0; turn < std::min(size, 3 * places); ++turn) {
    const u64 word = next_random(seed);
    const u64 at = size <= 3 * places || turn < places ? turn
                   : turn < 2 * places                 ? size - 1 - (turn - places)
                                                       : (word >> 8) % size;
    use(cat("cut to ", at, " of ", size, " bytes"), Data(bytes.data(), bytes.data() + at));
    damaged[at] = static_cast<std::uint8_t>(bytes[at] ^ 1 << word % 8);
    use(cat("with bit ", word % 8, " of byte ", at, " flipped"), damaged);
    damaged[at] = 0xFF;
    use(cat("with byte ", at, " set to 0xFF"), damaged);
    damaged[at] = bytes[at];
  }
}

}  // namespace weightmill::conformance
