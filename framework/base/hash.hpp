// XXH3 for chunks and SHA-256 for files.
#pragma once

#include <array>
#include <memory>

#include "base/common.hpp"

struct evp_md_ctx_st;

namespace weightmill {

u64 xxh3(Bytes bytes, u64 seed = 0);

using Digest = std::array<std::uint8_t, 32>;

class Sha256 {
 public:
  Sha256();
  void update(Bytes bytes);
  Digest finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace weightmill
