#include "engine/train/report/page.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>
#include <ctime>

#include "common/strings.h"
#include "engine/report/html.h"
#include "engine/train/report/axis.h"
#include "engine/train/report/chart.h"
#include "engine/train/report/timelines.h"

namespace ds::report {
namespace {

constexpr std::string_view kPage =
#include "page.html.inc"
    ;

std::string draw_facts(const RunDescription& run, const History& history, bool live) {
  std::string html;
  const auto add = [&html](std::string_view name, const std::string& value, const std::string& detail) {
    html += fact(name, value, detail);
  };
  add("Progress", fmt::format("{}%", 100 * history.step / std::max<int64_t>(run.size.steps, 1)),
      fmt::format("step {} of {}\nepoch {} of {}", history.step, run.size.steps, history.epoch, run.size.epochs));
  if (history.best) {
    const auto& errors = history.best->errors;
    std::string detail;
    for (size_t i = 1; i < errors.size(); ++i) detail += fmt::format("{} {:.2f}%\n", errors[i].first, errors[i].second);
    add("Best validation " + errors[0].first, fmt::format("{:.2f}%", errors[0].second),
        detail + fmt::format("at step {}", history.best->step));
  } else {
    add("Best validation", "\u2013", live ? "not validated so far" : "not validated");
  }
  if (history.seconds > 0 && history.timed_steps > 0) {
    const double left = history.seconds / history.timed_steps * (run.size.steps - history.step);
    add("Time in training steps", spoken_duration(history.seconds),
        live && left > 0 ? fmt::format("about {} to go", spoken_duration(left)) : "");
    add("Mean throughput", short_number(history.audio_seconds / history.seconds), "seconds of audio per second");
  }
  if (const std::optional<double> percent = history.share_of_peak.percent())
    add("Share of peak", fmt::format("{:.1f}%", *percent), "of the GPUs' rate at this precision");
  return html;
}

std::string draw_charts(const History& history) {
  std::vector<Chart> charts;
  charts.push_back({.title = "Loss",
                    .curves = {{"training", &history.loss}, {"validation", &history.validation_loss}},
                    .may_be_logarithmic = true,
                    .skipped = &history.loss});
  const auto add_errors = [&charts](const std::string& title, const History::NamedSeries& all) {
    Chart& chart = charts.emplace_back(Chart{.title = title, .unit = "%", .may_be_logarithmic = true});
    for (const auto& [name, series] : all) chart.curves.push_back({escaped(name), &series});
  };
  if (!history.errors.empty()) {
    add_errors("Validation errors", history.errors);
    if (!history.set_errors.empty())
      add_errors(history.errors.front().first + " of each validation set", history.set_errors);
  }
  charts.push_back({.title = "Learning rate", .curves = {{"rate", &history.lr}}});
  charts.push_back({.title = "Gradient norm",
                    .curves = {{"before clipping", &history.gradient_norm}},
                    .may_be_logarithmic = true,
                    .skipped = &history.loss});
  charts.push_back(
      {.title = "Throughput", .curves = {{"seconds of audio per second", &history.throughput}}, .quotes_mean = true});
  charts.push_back(
      {.title = "Share of time waiting",
       .unit = "%",
       .curves = {{"for data", &history.data_wait_percent}, {"for other ranks", &history.rank_wait_percent}},
       .quotes_mean = true});

  std::string html;
  for (const Chart& chart : charts) html += draw_chart(chart, history.step);
  return html;
}

std::string draw_samples(const History& history) {
  if (history.samples.empty()) return R"(<p class="empty">No samples taken</p>)";
  const auto text = [](std::string_view name, const std::string& words) {
    return fmt::format(R"(<div><dt>{}</dt><dd dir="auto">{}</dd></div>)", name, escaped(words));
  };
  std::string html;
  for (const auto& [step, sample] : history.samples) {
    std::string remarks, body;
    if (const std::optional<Timelines>& timelines = sample.timelines) {
      remarks = fmt::format("<span><bdi>{}</bdi></span>", escaped(timelines->chunk));
      if (std::isfinite(timelines->der)) remarks += fmt::format("<span>DER {:.1f}%</span>", timelines->der);
      body = draw_timelines(*timelines);
    } else {
      if (sample.blank_percent) remarks = fmt::format("<span>{:.0f}% blank frames</span>", *sample.blank_percent);
      body = fmt::format("<dl>{}{}</dl>", text("Reference", sample.reference), text("Hypothesis", sample.hypothesis));
    }
    html += fmt::format("<article><p><b>Step {}</b><span>{} clip</span>{}</p>{}</article>\n", step,
                        sample.held_out ? "validation" : "training", remarks, body);
  }
  return html;
}

std::string draw_settings(const Settings& settings) {
  std::string html;
  for (const auto& [name, value] : settings) {
    html += fmt::format("<tr><th>{}</th><td><bdi>{}</bdi></td></tr>\n", escaped(name), escaped(value));
  }
  return html;
}

}  // namespace

std::string draw_page(const RunDescription& run, const History& history, const PageState& state) {
  return fill_page(kPage, {
                              {"name", escaped(state.name)},
                              {"status", escaped(state.status)},
                              {"state", state.live ? "live" : "ended"},
                              {"refresh", state.live ? R"(<meta http-equiv="refresh" content="10">)" : ""},
                              {"model", escaped(run.model)},
                              {"devices", escaped(run.devices)},
                              {"written", fmt::format("{:%Y-%m-%d %H:%M:%S} UTC", fmt::gmtime(std::time(nullptr)))},
                              {"step", std::to_string(history.step)},
                              {"steps", std::to_string(run.size.steps)},
                              {"facts", draw_facts(run, history, state.live)},
                              {"charts", draw_charts(history)},
                              {"samples", draw_samples(history)},
                              {"settings", draw_settings(run.identity.as_text())},
                          });
}

}  // namespace ds::report
