#include "engine/train/report/timelines.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/report/html.h"
#include "engine/train/report/axis.h"

namespace ds::report {
namespace {

std::string draw_lane(const std::vector<data::Turn>& turns, const std::string& speaker, double seconds,
                      const std::string& classes) {
  std::string path;
  for (const data::Turn& turn : turns) {
    if (turn.speaker == speaker) path += fmt::format("M{0:.6g} 0H{1:.6g}V1H{0:.6g}z", turn.start, turn.end);
  }
  return fmt::format(R"(<svg class="lane {}" viewBox="0 0 {} 1" preserveAspectRatio="none"><path d="{}"/></svg>)",
                     classes, seconds, path);
}

std::string draw_seconds(double seconds) {
  std::string svg;
  for (const double tick : Axis::of_steps(std::llround(seconds)).ticks) {
    if (tick > seconds) break;
    svg += fmt::format(R"(<line class="tick" x1="{0:.2f}%" x2="{0:.2f}%" y2="4"/>)"
                       R"(<text class="x" x="{0:.2f}%" y="17">{1} s</text>)",
                       100 * tick / seconds, short_number(tick));
  }
  return fmt::format(R"(<svg class="seconds">{}</svg>)", svg);
}

}  // namespace

std::string draw_timelines(const Timelines& timelines) {
  const double seconds = std::clamp(timelines.seconds, 1e-3, 1e9);  // whatever an edited log says
  std::vector<std::string> speakers = data::speakers_of(timelines.reference);
  for (const std::string& speaker : data::speakers_of(timelines.hypothesis)) {
    if (std::find(speakers.begin(), speakers.end(), speaker) == speakers.end()) speakers.push_back(speaker);
  }
  std::string html;
  for (size_t i = 0; i < speakers.size(); ++i) {
    const std::string gap = i > 0 ? " next" : "";
    html += fmt::format(R"(<small class="{}">{}, reference</small>{}<small>predicted</small>{})", gap,
                        escaped(speakers[i]), draw_lane(timelines.reference, speakers[i], seconds, ink_class(i) + gap),
                        draw_lane(timelines.hypothesis, speakers[i], seconds, ink_class(i) + " predicted"));
  }
  if (speakers.empty()) html = "<small>nobody talks</small>";
  return fmt::format(R"(<div class="timelines" role="img" aria-label="Reference and predicted turns">{}{}</div>)", html,
                     draw_seconds(seconds));
}

}  // namespace ds::report
