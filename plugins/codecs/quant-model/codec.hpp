// Codes a chunk of quantised blocks. README.md has the format.
#pragma once

#include "codecs/quant-model/scales.hpp"
#include "support/entropy/entropy.hpp"

namespace quant {

/// Counts and sums over a chunk this large fit their types.
inline constexpr std::size_t kMaxChunkBytes = std::size_t{1} << 30;

enum class Effort : std::uint8_t {
  kFast,  ///< Tables from a sample, and a class for each sub-block.
  kMax,   ///< Exact counts, every context tried, and a class for each weight where that pays.
};

/// Is told how many bytes of the blocks have been read, or restored.
using Progress = std::function<void(std::size_t)>;

struct Job {
  const Layout& layout;  ///< One of kLayouts.
  wm::Bytes blocks;
  std::size_t row_bytes;  ///< 0 if unknown.
  Effort effort;
  Progress progress;
};

/// The room that `encode` needs for blocks of this size.
std::size_t room_for(std::size_t size);

/// Returns a part of `room`, or nothing if that would not be shorter than the blocks, they are not
/// whole, or a sample shows that the model does not suit them.
wm::Bytes encode(const Job& job, wm::Buffer room, entropy::BlockEncoder& planes,
                 const Scratch& scratch);

void decode(std::uint32_t version, wm::Bytes coded, wm::Buffer blocks,
            entropy::BlockDecoder& planes, const Scratch& scratch, const Progress& progress);

}  // namespace quant
