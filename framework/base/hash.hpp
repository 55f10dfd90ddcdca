// XXH3 for chunks and SHA-256 for files.
#pragma once

#include <array>
#include <memory>

#include "base/common.hpp"

struct SHA256state_st;
struct SHAstate_st;
struct XXH3_state_s;

namespace weightmill {

u64 xxh3(Bytes bytes, u64 seed = 0);

/// The XXH3 of bytes that come in pieces.
class RunningXxh3 {
 public:
  RunningXxh3();
  void reset();
  void update(Bytes bytes);
  [[nodiscard]] u64 value() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

using Digest = std::array<std::uint8_t, 32>;

/// A SHA-256 under way, from which anyone can go on.
struct Sha256State {
  static constexpr u64 kBlockBytes = 64;

  u64 offset = 0;  ///< How many bytes it has taken.
  std::array<std::uint32_t, 8> words = {};
  std::array<std::uint8_t, kBlockBytes> pending = {};  ///< The unfinished block, then zeros.

  bool operator==(const Sha256State&) const = default;
};

class Sha256 {
 public:
  Sha256();
  explicit Sha256(const Sha256State& state);
  void update(Bytes bytes);
  [[nodiscard]] Sha256State state() const;
  Digest finish();

 private:
  std::unique_ptr<SHA256state_st, void (*)(SHA256state_st*)> context_;
};

class Sha1 {
 public:
  Sha1();
  void update(Bytes bytes);
  std::array<std::uint8_t, 20> finish();

 private:
  std::unique_ptr<SHAstate_st, void (*)(SHAstate_st*)> context_;
};

}  // namespace weightmill
