#pragma once

#include <filesystem>

#include "common/file.h"
#include "engine/train/observer.h"

namespace ds {

// metrics.jsonl: a line per step and per validation, written at once. It holds no times, so equal runs give equal
// files.
class MetricsLog {
 public:
  explicit MetricsLog(const std::filesystem::path& path) : file_(File::create(path)) {}

  void add_step(const StepReport& report);
  void add_validation(int64_t step, int64_t epoch, const Evaluation& validation);

 private:
  File file_;
};

}  // namespace ds
