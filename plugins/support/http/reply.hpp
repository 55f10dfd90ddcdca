// What a reply's status and headers say.
#pragma once

#include <chrono>

#include "message.hpp"

namespace http {

inline constexpr int kWhole = 200;
inline constexpr int kPartial = 206;
inline constexpr int kNotFound = 404;
inline constexpr int kGone = 410;
inline constexpr int kPreconditionFailed = 412;
inline constexpr int kRangeNotSatisfiable = 416;

/// The part of a file that a successful reply holds.
struct Content {
  std::uint64_t start = 0;
  std::optional<std::uint64_t> end;
  std::optional<std::uint64_t> file_size;
};

Content content_of(const Reply& reply);
/// How long the server wants to be left alone, up to five minutes.
std::chrono::seconds wait_asked_for(const Reply& reply);
/// The URL of a listing's next page, which may be relative. Empty on the last.
std::string next_link(const Reply& reply);
/// Such as "the server answered 404 (not found)".
std::string describe_status(const Reply& reply);

}  // namespace http
