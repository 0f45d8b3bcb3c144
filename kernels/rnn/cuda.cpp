#include "kernels/rnn/cuda_methods.cuh"

namespace ds::kernels {

void run(CudaStream& stream, const RnnForward& a) {
  if (a.layout.total() > 0) cuda::rnn_by_cudnn(stream, a);
}

void run(CudaStream& stream, const RnnBackward& a) {
  if (a.layout.total() > 0) cuda::rnn_by_cudnn(stream, a);
}

}  // namespace ds::kernels
