#pragma once

#include <functional>

#include "engine/train/origin.h"
#include "engine/train/run_folder.h"
#include "engine/train/task.h"

namespace ds {

// What the ranks of a process share. They only read it, but for the origin.
struct TrainingJob {
  Architecture& architecture;
  const TrainOptions& options;
  const Task& task;
  Origin* origin = nullptr;  // train() releases it before the first step
  // Polled after each step. True on any rank makes all save and stop at that step.
  std::function<bool()> stop_requested;
};

// Every rank calls this together. It trains, or resumes, in the save folder. The first rank's observer hears of it, and
// the first rank gets the models; there are none if the run was stopped before its end. `devices` is what
// describe_devices() gave.
std::vector<SavedModel> train(Communicator& ranks, const TrainingJob& job, const std::string& devices,
                              TrainingObserver& observer);

}  // namespace ds
