#pragma once

#include "engine/ops/epilogue.h"

namespace ds {

// Each is [channels].
struct BatchNormTensors {
  Var weight, bias, running_mean, running_var;
  bool fixed_statistics = false;  // training too uses the running ones, and leaves them as they are
};

// Normalises each channel over all frames of the batch on all ranks, and over the bins of frames that are [bins,
// channels]. Training uses the batch's statistics and moves the running ones a tenth of the way; inference uses the
// running ones.
Var batch_norm(Context& ctx, const Var& x, const BatchNormTensors& p, Storage storage = Storage::wide,
               Activation activation = Activation::none);

}  // namespace ds
