#include "engine/optim/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ds {

void ScheduleOptions::describe(OptionList& list) {
  list.add("lr", lr, "Learning rate, after any warm-up; for noam and adadelta a factor, by default 1").within(0, 1e30);
  list.add_choice("lr-schedule", decay, {"anneal", "linear", "cosine", "noam"},
                  "anneal divides the rate after each epoch; linear and cosine fall to --min-lr at the last step; noam "
                  "is lr / sqrt(width * step) after the warm-up");
  list.add("learning-anneal", anneal, "What anneal divides by; 1 keeps the rate")
      .at_least(1)
      .only_with("--lr-schedule anneal", [this] { return decay == Decay::anneal; });
  list.add("min-lr", min_lr, "The rate never decays below this").at_least(0);
  list.add("warmup-steps", warmup_steps, "Steps over which the rate first rises linearly").at_least(0);
  list.add("warmup-fraction", warmup_fraction, "The warm-up as a share of all steps")
      .within(0, 1)
      .only_with("--warmup-steps 0", [this] { return warmup_steps == 0; });
  list.add("warmup-from", warmup_from, "Where the warm-up starts, as a share of the rate")
      .within(0, 1)
      .only_with("a warm-up that is not noam's",
                 [this] { return (warmup_steps > 0 || warmup_fraction > 0) && decay != Decay::noam; });
  list.add("noam-delay", noam_delay, "Steps by which the Noam schedule lags; EEND_PyTorch's lags by 1")
      .at_least(0)
      .only_with("--lr-schedule noam", [this] { return decay == Decay::noam; });
}

Schedule::Schedule(const ScheduleOptions& options, int64_t total_steps, int32_t noam_width)
    : options_(options),
      total_steps_(total_steps),
      warmup_steps_(options.warmup_steps > 0
                        ? options.warmup_steps
                        : std::llround(options.warmup_fraction * static_cast<double>(total_steps))),
      noam_width_(noam_width) {
  if (options.min_lr > options.lr) fail<UsageError>("--min-lr {} is above --lr {}", options.min_lr, options.lr);
}

double Schedule::lr(int64_t step, int epoch) const {
  const ScheduleOptions& o = options_;
  const auto ratio = [](int64_t part, int64_t whole) {
    return std::clamp(static_cast<double>(part) / static_cast<double>(std::max<int64_t>(whole, 1)), 0.0, 1.0);
  };
  const double progress = ratio(step - warmup_steps_, total_steps_ - 1 - warmup_steps_);
  double rate = 0;
  switch (o.decay) {
    case Decay::anneal: rate = std::max(o.min_lr, o.lr / std::pow(o.anneal, epoch)); break;
    case Decay::linear: rate = std::lerp(o.lr, o.min_lr, progress); break;
    case Decay::cosine: rate = std::lerp(o.min_lr, o.lr, (1 + std::cos(std::numbers::pi * progress)) / 2); break;
    case Decay::noam: {
      const auto n = static_cast<double>(std::max<int64_t>(step + 1 - o.noam_delay, 1));
      const double rising = n / std::pow(static_cast<double>(std::max<int64_t>(warmup_steps_, 1)), 1.5);
      return std::max(o.min_lr, o.lr / std::sqrt(noam_width_) * std::min(1 / std::sqrt(n), rising));
    }
  }
  return step < warmup_steps_ ? rate * std::lerp(o.warmup_from, 1.0, ratio(step + 1, warmup_steps_)) : rate;
}

}  // namespace ds
