// The tables of a report, as the terminal and the page both show them.
#pragma once

#include "base/text.hpp"
#include "console.hpp"

namespace weightmill::cli::bench {

// A candidate's number is its rank, from 1. Where there is none it is 0.

struct Cell {
  std::string text;
  std::size_t candidate = 0;
  bool is_least = false;  ///< Among the candidates in its row.
};

using Row = std::vector<Cell>;

struct Column {
  std::string heading;
  bool is_number = true;
  std::size_t candidate = 0;
};

struct Sheet {
  std::string title;
  std::vector<Column> columns;
  Names notes = {};
  std::vector<Row> rows = {};
};

/// The results that have figures, in their ranking.
std::vector<const Json*> measured_results(const Json& report);

/// The input, the machine and the method, a line each.
Names setting_lines(const Json& report);

/// One row for each measured candidate, and notes on the others.
Sheet results_sheet(const Json& report);

/// One of breakdown_names(), with no rows if the report lacks it. Of tensors it keeps the largest.
Sheet breakdown_sheet(const Json& report, const std::string& by, std::size_t most_tensors);

}  // namespace weightmill::cli::bench
