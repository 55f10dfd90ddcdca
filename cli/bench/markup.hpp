// What the page and its plots share.
#pragma once

#include <array>

#include "base/text.hpp"

namespace weightmill::cli::bench {

/// As text, in an element or in a quoted attribute.
inline std::string escaped(std::string_view text) {
  std::string out;
  for (const char c : printable(text)) {
    out += c == '<'    ? "&lt;"
           : c == '>'  ? "&gt;"
           : c == '&'  ? "&amp;"
           : c == '"'  ? "&quot;"
           : c == '\'' ? "&#39;"
                       : std::string(1, c);
  }
  return out;
}

/// For the candidate with this number. They stay apart under the common kinds of colour blindness.
inline const char* colour_of(std::size_t number, bool is_baseline) {
  constexpr std::array kColours{"#0b6fb0", "#c9540a", "#00875f", "#b0508c",
                                "#946f00", "#5b4bb5", "#2b8a9e", "#8a4a32"};
  return is_baseline ? "#6b7280" : kColours[(number - 1) % kColours.size()];
}

}  // namespace weightmill::cli::bench
