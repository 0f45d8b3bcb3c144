// Attention on tensor cores, from Ampere on.
// cuDNN's fused attention is not used. Its dropout takes one seed for the batch, so a mask could not follow its
// utterance from rank to rank. Its deterministic backward pass is refused for ragged batches on some chips, and
// relative positions would need a dense bias.
#pragma once

#include "kernels/attention/attention.h"
#include "kernels/base/cuda/stream.h"

namespace ds::kernels::cuda::tensor_cores {

// They need heads that are all 64 or all 128 wide, of one 16-bit type, and in rows that are aligned to 16 bytes.
bool can_run(CudaStream& stream, const AttentionForward& a);
bool can_run(CudaStream& stream, const AttentionBackward& a);

void forward(CudaStream& stream, const AttentionForward& a);
// Without relative operands.
void backward(CudaStream& stream, const AttentionBackward& a);
// With them. It stores P * M and dS for as many queries at a time as `scratch_bytes` allow, and at least for a tile.
void relative_backward(CudaStream& stream, const AttentionBackward& a, int64_t scratch_bytes = int64_t{128} << 20);

}  // namespace ds::kernels::cuda::tensor_cores
