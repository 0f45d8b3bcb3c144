// The two ways to run a recurrent layer on a GPU. There is at least one frame, and a backward pass uses the method of
// its forward pass.
#pragma once

#include "kernels/base/cuda/stream.h"
#include "kernels/rnn/rnn.h"

namespace ds::kernels::cuda {

inline Buffer zeroed(CudaStream& stream, size_t bytes) {
  Buffer buffer = stream.allocate(bytes);
  stream.zero(buffer.data(), bytes);
  return buffer;
}

void rnn_by_cudnn(CudaStream& stream, const RnnForward& a);
void rnn_by_cudnn(CudaStream& stream, const RnnBackward& a);

// The hidden size must be a multiple of 4.
void rnn_by_steps(CudaStream& stream, const RnnForward& a);
void rnn_by_steps(CudaStream& stream, const RnnBackward& a);

}  // namespace ds::kernels::cuda
