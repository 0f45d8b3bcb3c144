#pragma once

#include <optional>

#include "engine/train/observer.h"
#include "tools/cli/progress.h"

namespace ds::cli {

// Shows training on standard error.
class ConsoleObserver final : public TrainingObserver {
 public:
  void note(const std::string& text) override;
  void warn(const std::string& text) override;
  void on_start(const RunSize& size) override;
  void on_step(const StepReport& report) override;
  void on_milestone(const MilestoneReport& report) override;
  bool wants_sample() override;
  void on_sample(const SampleTranscript& sample) override;

 private:
  RunSize size_;
  std::optional<Progress> progress_;
  double next_sample_at_ = 0;
  bool at_first_or_last_milestone_ = false;
  int64_t milestones_ = 0;
};

}  // namespace ds::cli
