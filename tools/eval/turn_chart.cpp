#include "tools/eval/turn_chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "data/diarization/turns.h"
#include "engine/report/html.h"
#include "tools/eval/page_frame.h"

namespace ds::cli {
namespace {

// A browser slows down beyond these.
constexpr int64_t kMostCharts = 200, kMostChartedTurns = 50'000;
// A chart fills the page's width, and a longer one scrolls, so that a turn of a second can still be seen.
constexpr double kPixelsPerSecond = 5, kWidestPixels = 200'000, kUsualPixels = 1000, kPixelsPerTick = 90;

// "1:05", or "1:01:05".
std::string clock_time(double seconds) {
  const double whole = std::floor(std::abs(seconds));
  const double hours = std::floor(whole / 3600), minutes = std::floor(std::fmod(whole, 3600) / 60);
  return fmt::format("{}{}:{:02.0f}", seconds < 0 ? "-" : "",
                     hours > 0 ? fmt::format("{:.0f}:{:02.0f}", hours, minutes) : fmt::format("{:.0f}", minutes),
                     std::fmod(whole, 60));
}

// From the first turn of either side to the last.
class TimeAxis {
 public:
  explicit TimeAxis(std::span<const LanePair> lanes) {
    data::Interval all{INFINITY, -INFINITY};
    for (const LanePair& pair : lanes) {
      for (const Lane* lane : {&pair.reference, &pair.hypothesis}) {
        for (const ChartedTurn& turn : lane->turns)
          all = {std::min(all.start, turn.start), std::max(all.end, turn.end)};
      }
    }
    if (!std::isfinite(all.end - all.start)) return;
    start_ = std::floor(all.start);
    seconds_ = std::max(all.end - start_, 1.0);
  }

  double least_pixels() const { return std::min(seconds_ * kPixelsPerSecond, kWidestPixels); }
  double percent_at(double time) const { return 100 * (time - start_) / seconds_; }

  std::string draw_ticks() const {
    const double step = tick_seconds(), first = std::ceil(start_ / step) * step;
    std::string html;
    for (int tick = 0; first - start_ + (tick + 0.5) * step < seconds_; ++tick) {
      const double time = first + tick * step;
      html += fmt::format(R"(<span style="left:{:.4f}%">{}</span>)", percent_at(time), clock_time(time));
    }
    return html;
  }

 private:
  double tick_seconds() const {
    const double least = seconds_ * kPixelsPerTick / std::max(least_pixels(), kUsualPixels);
    for (const double step : {1, 2, 5, 10, 15, 30}) {
      if (step >= least) return step;
    }
    return 60 * std::ceil(least / 60);
  }

  double start_ = 0, seconds_ = 1;
};

std::string draw_lane(const Lane& lane, std::string_view side, const std::string& ink, const TimeAxis& axis) {
  std::string html =
      fmt::format(R"(<div class="lane {} {}"><b title="{}">{}</b><div>)", side, ink, report::escaped(lane.speaker),
                  lane.speaker.empty() ? "<small>no partner</small>" : isolated(lane.speaker));
  for (const auto& [start, end, text] : lane.turns) {
    html += fmt::format(R"(<i style="left:{:.4f}%;width:{:.4f}%" title="{:.2f} to {:.2f} s{}{}"></i>)",
                        axis.percent_at(start), axis.percent_at(end) - axis.percent_at(start), start, end,
                        text.empty() ? "" : ": ", report::escaped(text));
  }
  return html + "</div></div>\n";
}

// Adds to the count of `turns`.
std::string draw_chart(const TurnChart& chart, int64_t& turns) {
  const TimeAxis axis(chart.lanes);
  std::string lanes;
  for (size_t i = 0; i < chart.lanes.size(); ++i) {
    const auto& [reference, hypothesis] = chart.lanes[i];
    lanes += draw_lane(reference, "said", report::ink_class(i), axis);
    lanes += draw_lane(hypothesis, "heard", report::ink_class(i), axis);
    turns += std::ssize(reference.turns) + std::ssize(hypothesis.turns);
  }
  return fmt::format(
      "<figure class=\"turns\"><figcaption><b>{}</b> <small>{}</small></figcaption>\n"
      "<div tabindex=\"0\"><div style=\"min-width:calc(var(--names) + {:.0f}px)\">\n"
      "{}<div class=\"lane ticks\"><b></b><div>{}</div></div></div></div></figure>\n",
      isolated(chart.recording), report::escaped(chart.scores), axis.least_pixels(), lanes, axis.draw_ticks());
}

}  // namespace

std::string draw_turn_charts(std::vector<TurnChart> charts) {
  if (charts.empty()) return "";
  std::stable_sort(charts.begin(), charts.end(),
                   [](const TurnChart& a, const TurnChart& b) { return a.rate > b.rate; });
  std::string html =
      "<h2>Who talks when, worst recording first</h2>\n<p class=\"note key\">Each speaker of the reference has a solid "
      "lane. The pale one below it is the speaker of the hypothesis who is scored as that person. Point at a turn to "
      "read it.</p>\n";
  int64_t shown = 0, turns = 0;
  for (; shown < std::min<int64_t>(std::ssize(charts), kMostCharts) && turns < kMostChartedTurns; ++shown)
    html += draw_chart(charts[shown], turns);
  return html + remark_on_rest(shown, std::ssize(charts));
}

}  // namespace ds::cli
