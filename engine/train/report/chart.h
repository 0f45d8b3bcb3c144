#pragma once

#include <string>
#include <vector>

#include "engine/train/report/series.h"

namespace ds::report {

struct Curve {
  std::string name;
  const Series* series = nullptr;
};

// Its texts are HTML.
struct Chart {
  std::string title;
  std::string unit;  // follows each value
  std::vector<Curve> curves;
  bool may_be_logarithmic = false;
  bool quotes_mean = false;         // in the legend, rather than the last point
  const Series* skipped = nullptr;  // whose values that are not finite are marked as skipped steps
};

// A <figure> with inline SVG, which takes its size and colours from page.html.
std::string draw_chart(const Chart& chart, int64_t last_step);

}  // namespace ds::report
