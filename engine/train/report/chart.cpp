// Labels and dots are placed in percent, and only the lines are stretched, so text keeps its size on any screen.
#include "engine/train/report/chart.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/strings.h"
#include "engine/report/html.h"
#include "engine/train/report/axis.h"

namespace ds::report {
namespace {

using Bucket = Series::Bucket;

// Positions in percent of the plot, from its top left corner.
struct Frame {
  Axis steps, values;

  double x(double step) const { return 100 * steps.place(step); }
  double y(double value) const { return 100 * (1 - values.place(value)); }
  std::string point(const Bucket& bucket, double value) const {
    return fmt::format("{:.2f},{:.1f} ", x(bucket.middle_step()), y(value));
  }
};

std::vector<Bucket> buckets_with_values(const Series& series) {
  std::vector<Bucket> buckets = series.buckets();
  std::erase_if(buckets, [](const Bucket& bucket) { return !bucket.has_value(); });
  return buckets;
}

std::string draw_grid(const Frame& frame, const std::string& unit) {
  std::string svg;
  for (const double tick : frame.values.ticks) {
    svg += fmt::format(R"(<line class="grid" x2="100%" y1="{0:.1f}%" y2="{0:.1f}%"/>)"
                       R"(<text class="y" x="-8" y="{0:.1f}%">{1}{2}</text>)",
                       frame.y(tick), short_number(tick), unit);
  }
  for (const double tick : frame.steps.ticks) {
    svg += fmt::format(R"(<line class="tick" x1="{0:.2f}%" x2="{0:.2f}%" y1="100%" y2="102.5%"/>)"
                       R"(<text class="x" x="{0:.2f}%" y="100%" dy="20">{1}</text>)",
                       frame.x(tick), short_number(tick));
  }
  return svg + R"(<line class="tick" x2="100%" y1="100%" y2="100%"/>)";
}

std::string draw_curve(const Frame& frame, const Series& series, const std::string& unit) {
  const std::vector<Bucket> buckets = buckets_with_values(series);
  std::string svg = R"(<svg viewBox="0 0 100 100" preserveAspectRatio="none">)";
  if (series.values_per_bucket() > 1) {
    svg += R"(<polygon points=")";
    for (const Bucket& bucket : buckets) svg += frame.point(bucket, bucket.high);
    for (size_t i = buckets.size(); i-- > 0;) svg += frame.point(buckets[i], buckets[i].low);
    svg += R"("/>)";
  }
  svg += R"(<polyline points=")";
  for (const Bucket& bucket : buckets) svg += frame.point(bucket, bucket.mean());
  svg += R"("/></svg>)";

  constexpr size_t kMostDots = 30;
  if (buckets.size() > kMostDots) return svg;
  for (const Bucket& bucket : buckets) {
    svg += fmt::format(R"(<circle cx="{:.2f}%" cy="{:.1f}%" r="3"><title>step {}: {:.4g}{}</title></circle>)",
                       frame.x(bucket.middle_step()), frame.y(bucket.mean()), bucket.last_step, bucket.mean(), unit);
  }
  return svg;
}

std::string draw_skipped(const Frame& frame, const Series& series) {
  std::string svg;
  for (const Bucket& bucket : series.buckets()) {
    if (bucket.not_finite == 0) continue;
    svg += fmt::format(R"(<line class="skipped" x1="{0:.2f}%" x2="{0:.2f}%" y1="-5" y2="5"/>)",
                       frame.x(bucket.middle_step()));
  }
  return svg;
}

}  // namespace

std::string draw_chart(const Chart& chart, int64_t last_step) {
  Bucket all;
  for (const Curve& curve : chart.curves) all.absorb(curve.series->whole());
  if (!all.has_value()) {
    return fmt::format("<figure><figcaption><h3>{}</h3></figcaption><p class=\"empty\">{}</p></figure>\n", chart.title,
                       all.count == 0 ? "Nothing measured yet" : "No finite values");
  }

  const Frame frame{
      .steps = Axis::of_steps(last_step),
      .values = chart.may_be_logarithmic ? Axis::fitting(all.low, all.high) : Axis::linear(all.low, all.high)};
  std::string legend, plot = draw_grid(frame, chart.unit);
  for (size_t i = 0; i < chart.curves.size(); ++i) {
    const Curve& curve = chart.curves[i];
    const std::vector<Bucket> buckets = buckets_with_values(*curve.series);
    if (buckets.empty()) continue;
    const Bucket quoted = chart.quotes_mean ? curve.series->whole() : buckets.back();
    legend += fmt::format(R"(<li class="{}">{} <b>{}{}</b></li>)", ink_class(i), curve.name,
                          short_number(quoted.mean()), chart.unit);
    plot += fmt::format(R"(<g class="{}">{}</g>)", ink_class(i), draw_curve(frame, *curve.series, chart.unit));
  }
  if (const int64_t skipped = chart.skipped != nullptr ? chart.skipped->whole().not_finite : 0; skipped > 0) {
    legend += fmt::format(R"(<li class="skipped">{}</li>)", counted(skipped, "skipped step"));
    plot += draw_skipped(frame, *chart.skipped);
  }
  return fmt::format(
      "<figure><figcaption><h3>{0}{1}</h3><ul>{2}</ul></figcaption>"
      "<div class=\"plot\"><svg role=\"img\" aria-label=\"{0}, by step\">{3}</svg></div></figure>\n",
      chart.title, frame.values.logarithmic ? " <small>log scale</small>" : "", legend, plot);
}

}  // namespace ds::report
