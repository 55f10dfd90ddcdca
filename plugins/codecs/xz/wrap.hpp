// xz around a whole file, as the `xz` command writes and reads it.
#pragma once

#include <weightmill/sdk/wrap.hpp>

namespace xz {

struct Wrap {
  static unsigned bid(std::string_view path, wm::Bytes head);
  static std::uint64_t memory(const wm::Call& call, unsigned threads);
  static std::unique_ptr<wm::Flow> encoder(const wm::Call& call, unsigned threads);
  static std::unique_ptr<wm::Flow> decoder(std::uint64_t memory_limit);
};

}  // namespace xz
