#pragma once

#include <functional>

#include "engine/train/memory_check.h"
#include "engine/train/origin.h"
#include "engine/train/save_folder/run_folder.h"
#include "engine/train/tasks/task.h"

namespace ds {

// What the ranks of a process share. They only read it, but for the origin.
struct TrainingJob {
  Architecture& architecture;
  const TrainOptions& options;
  const Task& task;
  Origin* origin = nullptr;
  Precision precision = Precision::fp32;
  HostBudget host_budget;
  // Polled after each step. A signal's number on any rank, in place of 0, makes all save and stop at that step.
  std::function<int()> stop_signal;
};

struct TrainingOutcome {
  std::vector<SavedModel> models;  // only on the first rank
  int stop_signal = 0;             // the one that stopped the run before its end; there are then no models
};

// Every rank calls this together. It trains, or resumes, in the save folder. The first rank's observer hears of it.
// `devices` is what describe_devices() gave.
TrainingOutcome train(Communicator& ranks, const TrainingJob& job, const std::string& devices,
                      TrainingObserver& observer);

}  // namespace ds
