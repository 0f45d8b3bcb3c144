#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "engine/train/run/description.h"
#include "engine/train/run/observer.h"

namespace ds {

// The records of a run in its save folder: metrics.jsonl, which holds no times, so that equal runs give equal files;
// progress.jsonl, which holds times and samples; and report.html and a file of TensorBoard events, drawn from both.
class RunLog {
 public:
  // Keeps what an earlier attempt logged up to and including `resumed_step`, and cuts off the rest. With -1 it keeps
  // nothing.
  RunLog(const std::filesystem::path& folder, RunDescription description, int64_t resumed_step);
  ~RunLog();

  void add_step(const StepReport& report);
  // A line for all sets pooled. With several, a line for each comes first.
  void add_validation(const MilestoneReport& report);
  void add_sample(int64_t step, const Sample& sample);
  // Returns when all lines are on the disk, as they must be before a checkpoint counts on them.
  void sync();
  // `status` is a few words, such as "training" or "stopped by a signal". A report that is `live` reloads itself.
  void write_report(const std::string& status, bool live);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ds
