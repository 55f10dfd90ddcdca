// The tables of a report, as the terminal and the page both show them.
#pragma once

#include "base/text.hpp"
#include "console.hpp"

namespace weightmill::cli::bench {

struct Sheet {
  std::string title;
  Names headings;  ///< One that starts with '>' heads a column of numbers.
  std::vector<Names> rows = {};
  Names notes = {};
};

/// The results that have figures, in their ranking. Sheets number them from 1.
std::vector<const Json*> measured_results(const Json& report);

/// The input, the machine and the method, a line each.
Names setting_lines(const Json& report);

/// One row for each measured candidate, and notes on the others.
Sheet results_sheet(const Json& report);

/// One of breakdown_names(), with no rows if the report lacks it. Of tensors it keeps the largest.
Sheet breakdown_sheet(const Json& report, const std::string& by, std::size_t most_tensors);

}  // namespace weightmill::cli::bench
