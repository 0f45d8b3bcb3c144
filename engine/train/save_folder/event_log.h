#pragma once

#include <filesystem>
#include <optional>
#include <utility>
#include <vector>

#include "engine/train/run/observer.h"
#include "engine/train/save_folder/step_lines.h"

namespace ds {

// Those that a run wrote, oldest first. Other programs' event files are not among them.
std::vector<std::filesystem::path> own_event_files(const std::filesystem::path& folder);

// A run's logs again, for TensorBoard. Each attempt replaces the earlier one's file, and is given the lines that the
// logs have kept. So no step is there twice, and a run that had no such file gets all of its history.
class EventLog {
 public:
  explicit EventLog(const std::filesystem::path& folder);

  // Until this is called, a step keeps the time that the earlier file had for it.
  void end_replay();

  // Of metrics.jsonl.
  void add_metrics(const StepLines::Line& line);
  void add_scalars(int64_t step, std::initializer_list<std::pair<const char*, double>> values);
  void add_sample(int64_t step, const Sample& sample);

 private:
  double time_of(int64_t step) const;
  void write(const std::string& record);
  void flush();

  std::filesystem::path folder_;
  std::vector<std::pair<int64_t, double>> earlier_times_;  // by step
  bool replays_ = true;
  std::string unwritten_;
  std::optional<File> file_;
};

}  // namespace ds
