#include "tools/eval/tune_lm_options.h"

#include <cmath>

#include "common/strings.h"

namespace ds::cli {
namespace {

constexpr int kMostGridValues = 100;
constexpr double kLargestLmWeight = 100;

std::vector<double> grid_values(const std::string& name, const std::string& text, double lowest) {
  std::vector<double> numbers;
  for (const std::string_view part : split(text, ':')) {
    OptionList list;
    list.add(name, numbers.emplace_back(), "").within(lowest, kLargestLmWeight).set(std::string(part));
  }
  if (numbers.size() == 1) return numbers;
  if (numbers.size() != 3 || numbers[1] < numbers[0] || numbers[2] <= 0)
    fail<UsageError>("--{} needs one number, or a rising FROM:TO:STEP such as 0:2:0.5, not \"{}\"", name, text);
  const double steps = std::floor((numbers[1] - numbers[0]) / numbers[2] + 1e-6);
  if (steps >= kMostGridValues) fail<UsageError>("--{} {} has more than {} values", name, text, kMostGridValues);
  std::vector<double> values(static_cast<size_t>(steps) + 1);
  // Rounded, so that three steps of 0.1 are written 0.3, and no zero has a sign.
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = std::round((numbers[0] + static_cast<double>(i) * numbers[2]) * 1e6) / 1e6 + 0.0;
  return values;
}

}  // namespace

void TuneLmOptions::describe(OptionList& list) {
  const auto tunes = [this] { return wanted; };
  list.group("Tuning a language model");
  list.add("tune-lm", wanted, "Find the best --alpha and --beta for --lm-path; give it a validation set");
  list.add("alpha-grid", alpha_grid, "The values of --alpha to try, as FROM:TO:STEP").only_with("--tune-lm", tunes);
  list.add("beta-grid", beta_grid, "Those of --beta").only_with("--tune-lm", tunes);
}

void TuneLmOptions::validate(const Settings& given) const {
  if (!wanted) return;
  if (!given.contains("lm-path") || !given.contains("model-path"))
    fail<UsageError>("--tune-lm needs --model-path and --lm-path");
  for (const char* name : {"alpha", "beta"}) {
    if (given.contains(name)) fail<UsageError>("--tune-lm chooses --{0}; to hold it fixed, give --{0}-grid", name);
  }
  alphas();
  betas();
}

std::vector<double> TuneLmOptions::alphas() const { return grid_values("alpha-grid", alpha_grid, 0); }

std::vector<double> TuneLmOptions::betas() const { return grid_values("beta-grid", beta_grid, -kLargestLmWeight); }

}  // namespace ds::cli
