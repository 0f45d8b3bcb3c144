#pragma once

#include "engine/ops/conv1d.h"

namespace ds {

struct GroupNormRule {
  Var weight, bias;  // [channels]
  int32_t groups;
  Activation activation = Activation::none;  // which follows
  LayoutPtr spans;                           // optional: the rows that are normalised together, if not the sequences
};

// Normalises each sequence of [frames, channels] on its own, over all its frames and each group of adjacent channels.
// The result is stored as x is.
Var group_norm(Context& ctx, const Var& x, const GroupNormRule& norm, Overwrite overwrite = Overwrite::no);

// The same for the result of conv1d(), stored wide or narrow. With no backward pass to keep that result for, a GPU does
// not store it if x is one sequence of one channel and the filter is small.
Var conv1d_group_norm(Context& ctx, const Var& x, const Var& weight, const Var& bias, const Conv1dShape& shape,
                      const GroupNormRule& norm, Storage storage);

}  // namespace ds
