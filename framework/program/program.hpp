// A chunk program: the steps of one rule.
#pragma once

#include <weightmill/sdk/step.hpp>

#include "loader/settings.hpp"

namespace weightmill {

using wm::Stream;

/// The stream that a program starts with, the one that a base model lends, and the earlier chunks
/// that a chunk repeats.
inline constexpr const char* kChunkStream = "data";
inline constexpr const char* kBaseStream = "@base";
inline constexpr const char* kEarlierStream = "@earlier";
/// As the context of a relation's step: all the loans of its offer.
inline constexpr const char* kAllLoans = "@loans";

struct Step {
  Settings settings;
  Names in = {};  ///< Empty, with `each`: the open streams, if they are as many as the step takes.
  Names each = {};  ///< Globs: the step runs once for each open stream that matches.
  Names context = {};
  std::string origin = {};  ///< "file:line", for messages.

  bool operator==(const Step& other) const {
    return &settings.plugin() == &other.settings.plugin() &&
           settings.values() == other.settings.values() && in == other.in && each == other.each &&
           context == other.context;
  }
};

using Program = std::vector<Step>;

bool borrows(const Program& program, std::string_view stream);
inline bool borrows_base(const Program& program) { return borrows(program, kBaseStream); }

}  // namespace weightmill
