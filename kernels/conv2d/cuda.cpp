// Chooses how to convolve. The choice depends on the layer alone, never on a timing, so that runs repeat.
#include "kernels/base/cuda/matrix.h"
#include "kernels/conv2d/cuda_methods.cuh"

namespace ds::kernels {
namespace {

using namespace cuda;

// cuDNN is tuned for the small filters of image models.
bool suits_cudnn(const ConvShape& shape) { return shape.freq.kernel * shape.time.kernel <= 25; }

}  // namespace

void run(CudaStream& stream, const Conv2dForward& a) {
  if (a.y.size() == 0) return;
  suits_cudnn(a.shape) ? conv_by_cudnn(stream, a) : conv_by_products(stream, a);
}

void run(CudaStream& stream, const Conv2dBackward& a) {
  if (a.dx.given()) stream.zero(a.dx.data, a.dx.size() * sizeof(float));
  if (a.dy.size() == 0) return;
  suits_cudnn(a.shape) ? conv_by_cudnn(stream, a) : conv_by_products(stream, a);
  add_column_sums(stream, {a.dy.as<float>(), a.dy.rows * a.shape.out_bins(), a.shape.out_channels},
                  a.dbias.as<float>());
}

}  // namespace ds::kernels
