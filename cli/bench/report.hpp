// An experiment as text, JSON, CSV and HTML.
#pragma once

#include "bench/best.hpp"
#include "bench/verdict.hpp"
#include "console.hpp"

namespace weightmill::cli::bench {

struct Report {
  const Experiment& experiment;
  Verdict verdict;
  Names inputs;      ///< As the user named them.
  Names breakdowns;  ///< Which to show, of breakdown_names().
  std::optional<Best> best;
  std::string best_path;
};

/// type, category, tensor, stream and step.
Names breakdown_names();

/// Every figure. The other reports show parts of this.
Json report_json(const Report& report);

std::string report_text(const Json& report);
/// The results, or if `breakdown` is not empty that breakdown of each.
std::string report_csv(const Json& report, const std::string& breakdown);
std::string report_html(const Json& report);

}  // namespace weightmill::cli::bench
