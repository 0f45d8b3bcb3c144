// A run's bits repeat only with the kernels that it has used so far.
#pragma once

#include "engine/runner/kernel_choice.h"
#include "engine/train/save_folder/archivist.h"

namespace ds {

// Every rank calls this together, before the weights are loaded. Where the user has left a choice open, it gives the
// stream that of the newest checkpoint. `archivist` is null on every rank but the first.
void keep_kernels_of_run(Communicator& ranks, const Archivist* archivist);

// Puts the present choice into the state of a run, with a warning if the run had another.
void record_kernels(const KernelChoice& now, TrainState& state, const Warn& warn);

}  // namespace ds
