#include "engine/train/data_watch.h"

#include <fmt/format.h>

#include <utility>

namespace ds {
namespace {

// Over fewer steps or less time, one slow file could pass for a slow loader.
constexpr int64_t kLeastWatchedSteps = 20;
constexpr double kLeastWatchedSeconds = 5;
constexpr double kMostShareOfWaiting = 0.2;

}  // namespace

std::string DataWatch::advice_after(const StepReport& report) {
  // The loader starts anew in each epoch, so its first step waits however many workers there are.
  const bool loader_is_new = std::exchange(epoch_, report.epoch) != report.epoch;
  if (!watches_ || loader_is_new) return "";
  ++window_.steps;
  window_.seconds += report.seconds;
  window_.seconds_waited += report.data_wait_seconds;
  if (window_.steps < kLeastWatchedSteps || window_.seconds < kLeastWatchedSeconds) return "";
  const Window window = std::exchange(window_, {});
  const double share = window.seconds_waited / window.seconds;
  if (share <= kMostShareOfWaiting) return "";
  watches_ = false;
  return fmt::format("the last {} steps spent {:.0f}% of their time waiting for data; raise --num-workers from {}{}",
                     window.steps, 100 * share, workers_,
                     could_cache_ ? ", or keep the clips in memory with --feature-cache MIB" : "");
}

}  // namespace ds
