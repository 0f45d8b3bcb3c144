#pragma once

#include <string>

#include "engine/train/report/history.h"
#include "engine/train/run/description.h"

namespace ds::report {

struct PageState {
  std::string name, status;
  bool live = false;
};

// The text of report.html.
std::string draw_page(const RunDescription& run, const History& history, const PageState& state);

}  // namespace ds::report
