// Guesses, from a sample, what a coder that counts bytes and finds repeats would make of a chunk.
// It takes microseconds, and so decides whether the trials that take milliseconds are worth a run.
#pragma once

#include "os/memory.hpp"
#include "program/program.hpp"

namespace weightmill {

struct ForecastEffort {
  u64 windows;             ///< The places that are looked at.
  u64 windows_per_search;  ///< Only one in so many is sought elsewhere, which takes the most time.
};

struct SizeForecast {
  u64 size;      ///< Of such a coder's record. It errs low if there is any pattern, and else high.
  u64 by_bytes;  ///< The same if it found no repeats.
  u64 by_words;  ///< The same if it found only those of single words, or in planes.
};

/// It uses integers only, so that every machine decides alike.
SizeForecast forecast_size(const Stream& chunk, ForecastEffort effort, Arena& scratch);

}  // namespace weightmill
