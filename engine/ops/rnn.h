#pragma once

#include <vector>

#include "engine/core/context.h"
#include "kernels/rnn/rnn.h"

namespace ds {

using kernels::RnnCell;
using RnnDirection = kernels::RnnTensors<Var>;

// A whole recurrent layer, [frames, inputs] -> [frames, hidden], with one direction or the sum of two.
Var rnn(Context& ctx, const Var& x, RnnCell cell, const std::vector<RnnDirection>& directions);

}  // namespace ds
