#pragma once

#include <optional>

#include "engine/train/run/observer.h"
#include "engine/train/run/share_of_peak.h"
#include "tools/cli/progress.h"

namespace ds::cli {

// Shows training on standard error.
class ConsoleObserver final : public TrainingObserver {
 public:
  void note(const std::string& text) override;
  void warn(const std::string& text) override;
  void on_progress(std::string_view work, int64_t done, int64_t total) override { show_work(work, done, total); }
  void on_start(const RunSize& size, int64_t steps_done) override;
  void on_step(const StepReport& report) override;
  void on_milestone(const MilestoneReport& report) override;
  void on_sample(const Sample& sample) override;

 private:
  std::string share_of_peak() const;

  RunSize size_;
  std::optional<Progress> progress_;
  ShareOfPeak since_milestone_;
};

}  // namespace ds::cli
