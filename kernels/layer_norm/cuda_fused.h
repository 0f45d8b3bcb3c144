#pragma once

#include "kernels/layer_norm/layer_norm.h"

namespace ds::kernels::cuda {

// All of it in one pass over memory. They return false, and do nothing, for rows that are too wide or not whole units.
bool run_fused(CudaStream& stream, const LayerNormForward& a);
bool run_fused(CudaStream& stream, const LayerNormBackward& a);

}  // namespace ds::kernels::cuda
