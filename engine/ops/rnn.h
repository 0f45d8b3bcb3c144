#pragma once

#include <vector>

#include "engine/core/op_check.h"
#include "kernels/rnn/rnn.h"

namespace ds {

using kernels::RnnCell;
using kernels::RnnOutput;
using RnnDirection = kernels::RnnTensors<Var>;

// A whole recurrent layer on [frames, inputs], with one direction or two. A final state has one row for each sequence,
// and a layout that says so. It is always wide.
Var rnn(Context& ctx, const Var& x, RnnCell cell, const std::vector<RnnDirection>& directions,
        RnnOutput output = RnnOutput::summed, Storage storage = Storage::wide);

// Inference in one direction on the next frames of one sequence. `state` is [2, hidden]: zeros at the start of the
// sequence, and then what each call leaves for the next.
Var continue_rnn(Context& ctx, const Var& x, RnnCell cell, const RnnDirection& weights, const Tensor& state);

std::vector<RnnDirection> stand_in(StandIns& make, const std::vector<RnnDirection>& directions);

}  // namespace ds
