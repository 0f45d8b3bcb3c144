#pragma once

#include <cstdint>
#include <string>

#include "engine/train/tasks/task.h"

namespace ds {

// The most host memory that this process may use, for everything, and how many of its ranks keep their tensors there.
struct HostBudget {
  size_t bytes = SIZE_MAX;
  int cpu_ranks = 1;
};

// Does on every rank, together, the most that the run will ever ask of it at once, and measures the process. Returns a
// line that says what it took. Throws OutOfMemory if that is too much, and otherwise leaves the stream with a limit
// that keeps the process within its budget.
std::string check_memory(Communicator& ranks, const Model& model, TrainStep& step, const Task& task,
                         const TrainOptions& options, const HostBudget& budget);

}  // namespace ds
