// Compares recipes on a model, as `weightmill bench` does.
#pragma once

#include <weightmill/weightmill.hpp>

#pragma GCC visibility push(default)
namespace weightmill {

struct BenchmarkRequest {
  std::vector<std::string> inputs = {};
  std::vector<std::string> exclude = {};  ///< Globs of files.
  bool allow_damaged = false;

  std::vector<std::string> recipes = {};  ///< Empty: each bundled one that makes an archive.
  std::vector<std::string> sweeps = {};   ///< Each as PLUGIN.PARAM=V1,V2. Several are crossed.
  /// Recipes that are measured too. The verdict always compares the best with the first of them.
  std::vector<std::string> baselines = {};

  std::uint64_t sample_bytes = 0;  ///< 0: a full run.
  std::uint64_t seed = 1;
  std::uint64_t repeats = 0;  ///< 0: by how long a run takes.
  double link = 0;  ///< In bytes a second. Above 0, it ranks by transfer plus decode time.

  std::vector<std::string> breakdowns = {};  ///< Those of breakdown_names() to report.
  std::function<std::string(std::string_view tensor)> category_of = [](std::string_view) {
    return "other";
  };

  /// Files to write, or empty. Both are opened before the long wait.
  std::string best_recipe = {};  ///< Takes the best candidate for each type.
  std::string page = {};         ///< What `render_page` makes of a report with every breakdown.
  std::function<std::string(const std::string& report)> render_page = {};
  bool force = false;
};

/// type, category, tensor, stream and step.
std::vector<std::string> breakdown_names();

/// Gives `on_report` the JSON of docs/bench.md, then writes the files. A candidate that fails is
/// listed there and the others go on: the result is the status of the first that did, or WM_OK.
///
/// It forks, to measure memory and to survive a plugin's crash. No other thread of the program may
/// be in a plugin meanwhile.
wm_status benchmark(const BenchmarkRequest& request,
                    const std::function<void(const std::string& report)>& on_report,
                    const Options& options = {});

}  // namespace weightmill
#pragma GCC visibility pop
