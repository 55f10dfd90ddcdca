// Phonon release archives, without the zstd frame around them, which is the host's wrap.
#pragma once

#include <weightmill/sdk/archive.hpp>
#include <weightmill/sdk/writer.hpp>

namespace phonon {

struct Reader {
  static unsigned bid(std::string_view path, wm::Bytes head);
  static void open(const wm::Source& source, wm::Contents& out);
};

struct Writer {
  static constexpr std::uint64_t kMemory = std::uint64_t{1} << 20;
  static void write(wm::Writing& writing);
};

}  // namespace phonon
