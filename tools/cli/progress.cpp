#include "tools/cli/progress.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "common/strings.h"
#include "tools/cli/console.h"

namespace ds::cli {
namespace {

constexpr double kSecondsBetweenBars = 0.1;
constexpr double kSecondsBetweenLines = 15;
constexpr size_t kBarWidth = 12;

bool is_time_to_show(double seconds_since_shown) {
  return seconds_since_shown >= (is_terminal() ? kSecondsBetweenBars : kSecondsBetweenLines);
}

void show_bar(double share, const std::string& detail) {
  const std::string line = fmt::format("{:3.0f}%  {}", 100 * share, detail);
  if (!is_terminal()) return note(line);
  show_status(fmt::format("[{:.<{}}]{}", std::string(static_cast<size_t>(share * kBarWidth), '#'), kBarWidth, line));
}

}  // namespace

void show_work(std::string_view work, int64_t done, int64_t total) {
  static std::mutex mutex;
  static std::string current;
  static Stopwatch since_start, since_shown;
  static bool is_shown = false;
  const std::lock_guard lock(mutex);
  if (work != current) {
    current = work;
    since_start = since_shown = {};
  }
  if (done == total) {
    current.clear();
    if (std::exchange(is_shown, false)) show_status("");
    return;
  }
  if (!is_time_to_show(since_shown.seconds())) return;
  since_shown = {};
  is_shown = true;
  if (total == 0) {
    const std::string line = fmt::format("{}: {} so far", work, counted(done, "row"));
    return is_terminal() ? show_status(line) : note(line);
  }
  const double share = static_cast<double>(done) / static_cast<double>(total);
  show_bar(share, fmt::format("{}, {} left", work, spoken_duration(since_start.seconds() * (1 / share - 1))));
}

Progress::~Progress() { show_status(""); }

void Progress::advance(double audio_seconds, std::string_view detail) {
  done_ += audio_seconds;
  if (!is_time_to_show(elapsed() - shown_at_)) return;
  shown_at_ = elapsed();
  show_bar(total_ > 0 ? std::min((done_before_ + done_) / total_, 1.0) : 1.0, fmt::format("{}  {}", pace(), detail));
}

std::string Progress::pace() const {
  const double rate = done_ / elapsed();
  const double left = rate > 0 ? std::max(total_ - done_before_ - done_, 0.0) / rate : 0;
  return fmt::format("{:.{}f} audio s/s, {} left", rate, rate < 10 ? 1 : 0, spoken_duration(left));
}

}  // namespace ds::cli
