#pragma once

#include "engine/comm/communicator.h"
#include "engine/model/model.h"

namespace ds {

using kernels::KernelChoice;

// Every rank calls this together, after the model is loaded and before it is run. Each GPU checks the fast kernels that
// the model uses in that mode. If one fails anywhere, all ranks' streams and models change to the plain kernels. Every
// rank gets the same choice, and the first one's `warn` hears of a failure, or of a choice that has no effect.
// Throws UsageError if the model cannot run by the stream's RNN method.
KernelChoice settle_kernels(Communicator& ranks, Model& model, Mode mode, const Warn& warn);

}  // namespace ds
