// Errors, and the sentences that go in them.
#pragma once

#include <weightmill/abi.h>

#include <concepts>
#include <stdexcept>
#include <string>
#include <string_view>

namespace wm {

namespace detail {
inline void append(std::string& out, std::string_view text) { out += text; }
inline void append(std::string& out, std::integral auto number) {
  if constexpr (std::same_as<decltype(number), char>) {
    out += number;
  } else {
    out += std::to_string(number);
  }
}
}  // namespace detail

/// Joins text and integers: `cat("version ", 3)`.
template <class... Pieces>
std::string cat(const Pieces&... pieces) {
  std::string out;
  (detail::append(out, pieces), ...);
  return out;
}

/// A failure. The wrapper turns it into a status and a sentence at the boundary.
class Error : public std::runtime_error {
 public:
  // A name from a file may hold NUL, which would cut what() short.
  Error(wm_status status, std::string_view sentence)
      : std::runtime_error(spell_nul(sentence)), status_(status) {}
  [[nodiscard]] wm_status status() const noexcept { return status_; }

 private:
  [[gnu::cold]] static std::string spell_nul(std::string_view text) {
    std::string out;
    for (const char c : text) {
      if (c == '\0') {
        out += "\\x00";
      } else {
        out += c;
      }
    }
    return out;
  }

  wm_status status_;
};

template <class... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void fail(wm_status status, const Pieces&... pieces) {
  throw Error(status, cat(pieces...));
}

/// Fails because the input is bad.
template <class... Pieces>
[[noreturn]] void damaged(const Pieces&... pieces) {
  fail(WM_DAMAGED, pieces...);
}

}  // namespace wm
