#pragma once

#include "engine/train/tasks/task.h"

namespace ds {

// Runs the largest share of a batch that this rank can be dealt, in training and in validation, so that a lack of
// memory shows before step 1 and names a clip.
void check_memory(Communicator& ranks, const Model& model, TrainStep& step, const Task& task,
                  const TrainSettings& settings);

}  // namespace ds
