#include "engine/train/report/axis.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ds::report {
namespace {

constexpr double kSlack = 1e-9;  // for rounding, so that a value on a tick does not open another interval
constexpr double kTiny = 1e-100;
constexpr int kMostIntervals = 6;

// The least of 1, 2 and 5 times a power of ten that is no less than `value`.
double round_up(double value) {
  const double power = std::pow(10.0, std::floor(std::log10(value)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= value * (1 - kSlack)) return factor * power;
  }
  return 10 * power;
}

// As round_up: the reciprocal of such a number is one too.
double round_down(double value) { return 1 / round_up(1 / value); }

std::vector<double> multiples(double spacing, double low, double high) {
  std::vector<double> ticks;
  for (int64_t i = std::llround(std::ceil(low / spacing - kSlack)); i <= high / spacing + kSlack; ++i) {
    ticks.push_back(i * spacing);
  }
  return ticks;
}

Axis logarithmic_axis(double least, double greatest) {
  Axis axis{.low = round_down(least), .high = round_up(greatest), .logarithmic = true};
  const double first = std::log10(axis.low), last = std::log10(axis.high);
  if (last - first < 2.5) {
    axis.ticks = {axis.low};
    while (axis.ticks.back() < axis.high * (1 - kSlack)) axis.ticks.push_back(round_up(axis.ticks.back() * 1.5));
  } else {
    for (const double exponent : multiples(std::ceil((last - first) / kMostIntervals), first, last)) {
      axis.ticks.push_back(std::pow(10.0, exponent));
    }
  }
  return axis;
}

}  // namespace

Axis Axis::of_steps(int64_t last_step) {
  const double high = std::max(1.0, static_cast<double>(last_step));
  return {.high = high, .ticks = multiples(std::max(1.0, round_up(high / kMostIntervals)), 0, high)};
}

Axis Axis::linear(double least, double greatest) {
  least = std::min(least, 0.0);
  greatest = std::max(greatest, 0.0);
  if (greatest - least < kTiny) greatest = 1;
  const double spacing = round_up((greatest - least) / kMostIntervals);
  const double low = std::floor(least / spacing + kSlack) * spacing;
  const double high = std::ceil(greatest / spacing - kSlack) * spacing;
  return {.low = low, .high = high, .ticks = multiples(spacing, low, high)};
}

Axis Axis::fitting(double least, double greatest) {
  return least > kTiny && greatest > 10 * least ? logarithmic_axis(least, greatest) : linear(least, greatest);
}

double Axis::place(double value) const {
  return logarithmic ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
}

std::string short_number(double value) {
  // Each limit is where rounding to three digits reaches the next unit.
  const double size = std::abs(value);
  if (size == 0) return "0";
  if (size < 0.009995 || size >= 999.5e6) {
    const std::string text = fmt::format("{:.2e}", value);
    const size_t e = text.find('e');
    const size_t last_digit = text.find_last_not_of("0.", e - 1);
    return fmt::format("{}e{}", text.substr(0, last_digit + 1), std::stoi(text.substr(e + 1)));
  }
  if (size >= 999.5e3) return fmt::format("{:.3g}M", value / 1e6);
  if (size >= 999.5) return fmt::format("{:.3g}k", value / 1e3);
  return fmt::format("{:.3g}", value);
}

}  // namespace ds::report
