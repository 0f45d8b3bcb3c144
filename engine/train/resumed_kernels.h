// A run's bits repeat only with the kernels that it has used so far.
#pragma once

#include "engine/runner/kernel_choice.h"
#include "engine/train/save_folder/archivist.h"

namespace ds {

// Every rank calls this together, before the weights are loaded. Where the user has not `given` a choice, the stream
// gets that of the newest checkpoint. Returns whether that made it plain. `archivist` is null on all ranks but the
// first.
bool keep_kernels_of_run(Communicator& ranks, const Archivist* archivist, const Settings& given);

// Puts the present choice into the state of a run, with a warning if the run had another.
void record_kernels(const KernelChoice& now, TrainState& state, const Warn& warn);

}  // namespace ds
