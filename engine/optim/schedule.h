#pragma once

#include <cstdint>

#include "common/options.h"

namespace ds {

enum class Decay { anneal, linear, cosine, noam };

struct ScheduleOptions {
  double lr = 3e-4;
  Decay decay = Decay::anneal;
  double anneal = 1.1;
  double min_lr = 0;
  int64_t warmup_steps = 0;
  double warmup_fraction = 0;
  double warmup_from = 0;
  int64_t noam_delay = 0;

  void describe(OptionList& list);
};

// The learning rate as a pure function of the position in the run.
class Schedule {
 public:
  // The Noam schedule is scaled by the inverse square root of `noam_width`.
  Schedule(const ScheduleOptions& options, int64_t total_steps, int32_t noam_width = 1);

  // Both count from 0.
  double lr(int64_t step, int epoch) const;

 private:
  ScheduleOptions options_;
  int64_t total_steps_, warmup_steps_;
  int32_t noam_width_;
};

}  // namespace ds
