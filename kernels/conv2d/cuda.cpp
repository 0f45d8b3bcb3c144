// Chooses how to convolve. The choice depends on the layer and the precision, never on a timing, so that runs repeat.
#include "kernels/base/cuda/matrix.h"
#include "kernels/conv2d/cuda_methods.h"

namespace ds::kernels {
namespace {

using namespace cuda;

// cuDNN wins where unfolding costs as much as the product: with one input channel, or a small filter at stride 1. Its
// deterministic backward algorithms lost on every shape measured, by up to 70 times on a strided one. Below fp32 the
// product takes the small filters too: it has its channels last, and runs on tensor cores.
bool suits_cudnn(const ConvShape& shape, Precision precision) {
  const auto small = [](const ConvAxis& axis) { return axis.kernel <= 3 && axis.stride == 1; };
  return shape.in_channels == 1 ||
         (precision == Precision::fp32 && shape.in_channels <= 64 && small(shape.freq) && small(shape.time));
}

}  // namespace

void run(CudaStream& stream, const Conv2dForward& a) {
  if (a.y.size() == 0) return;
  suits_cudnn(a.shape, a.precision) ? conv_by_cudnn(stream, a) : conv_by_products(stream, a);
}

void run(CudaStream& stream, const Conv2dBackward& a) {
  if (a.dx.given()) stream.zero(a.dx.data, a.dx.size() * sizeof(float));
  if (a.dy.size() == 0) return;
  conv_by_products(stream, a);
  add_column_sums(stream, {a.dy.as<float>(), a.dy.rows * a.shape.out_bins(), a.shape.out_channels},
                  a.dbias.as<float>());
}

}  // namespace ds::kernels
