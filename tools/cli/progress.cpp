#include "tools/cli/progress.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/strings.h"
#include "tools/cli/console.h"

namespace ds::cli {
namespace {

constexpr double kSecondsBetweenBars = 0.1;
constexpr double kSecondsBetweenLines = 15;
constexpr size_t kBarWidth = 12;

}  // namespace

Progress::~Progress() { show_status(""); }

void Progress::advance(double audio_seconds, std::string_view detail) {
  done_ += audio_seconds;
  const bool terminal = is_terminal();
  if (elapsed() - shown_at_ < (terminal ? kSecondsBetweenBars : kSecondsBetweenLines)) return;
  shown_at_ = elapsed();
  const double share = total_ > 0 ? std::min((done_before_ + done_) / total_, 1.0) : 1.0;
  const std::string line = fmt::format("{:3.0f}%  {}  {}", 100 * share, pace(), detail);
  if (terminal) {
    show_status(fmt::format("[{:.<{}}]{}", std::string(static_cast<size_t>(share * kBarWidth), '#'), kBarWidth, line));
  } else {
    note(line);
  }
}

std::string Progress::pace() const {
  const double rate = done_ / elapsed();
  const double left = rate > 0 ? std::max(total_ - done_before_ - done_, 0.0) / rate : 0;
  return fmt::format("{:.{}f} audio s/s, {} left", rate, rate < 10 ? 1 : 0, spoken_duration(left));
}

}  // namespace ds::cli
