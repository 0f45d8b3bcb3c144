#pragma once

#include "engine/train/options.h"
#include "engine/train/training_data.h"

namespace ds {

// Runs the largest share that any step or validation can deal to a rank, so that lack of memory shows before step 1
// and not hours into a run. Throws OutOfMemory, naming the longest clip of that share.
void check_memory(Communicator& ranks, const Model& model, TrainStep& step, const TrainingData& data,
                  const TrainSettings& settings);

}  // namespace ds
