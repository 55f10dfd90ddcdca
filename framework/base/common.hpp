// The SDK's vocabulary, which the host shares with its plugins.
#pragma once

#include <weightmill/sdk/bytes.hpp>
#include <weightmill/sdk/catalog.hpp>
#include <weightmill/sdk/error.hpp>

#include <cstdint>

namespace weightmill {

using wm::Buffer;
using wm::Bytes;
using wm::cat;
using wm::damaged;
using wm::Error;
using wm::fail;
using wm::Range;
using wm::Type;

using u64 = std::uint64_t;

inline constexpr u64 kKiB = 1024;
inline constexpr u64 kMiB = 1024 * kKiB;
inline constexpr u64 kGiB = 1024 * kMiB;

inline void require_within(u64 offset, u64 count, u64 size) {
  const u64 end = wm::checked_add(offset, count);
  if (end > size) damaged("truncated: expected at least ", end, " bytes, found ", size);
}

/// Runs `body`, and puts `where()` in front of the sentence of any Error from it.
template <class Where, class Body>
decltype(auto) at(const Where& where, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    if (error.status() == WM_CANCELLED) throw;
    throw Error(error.status(), cat(where(), ": ", error.what()));
  }
}

}  // namespace weightmill
