// Size against speed, as SVG.
#pragma once

#include <string>
#include <vector>

namespace weightmill::cli::bench {

struct Interval {
  double low;
  double middle;
  double high;
};

struct PlotPoint {
  std::size_t number;
  std::string name;
  const char* colour;
  Interval size;   ///< In percent of the input.
  Interval speed;  ///< In MB/s, above 0.
  bool is_hollow;
};

/// An <svg> element that needs no style sheet. There must be a point.
std::string plot_svg(const std::vector<PlotPoint>& points, const std::string& speed_label);

}  // namespace weightmill::cli::bench
