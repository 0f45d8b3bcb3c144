// Chooses how to convolve. The choice depends on the layer and the precision, never on a timing, so that runs repeat.
#include "kernels/base/cuda/matrix.h"
#include "kernels/conv2d/cuda_methods.h"
#include "kernels/conv2d/cuda_one_channel.h"
#include "kernels/epilogue/epilogue.h"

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

template <class Args>
OneChannelConv direct_conv2d(const Args& a) {
  return {a.shape, a.x_layout, a.y_layout, a.x, a.weight};
}

}  // namespace

void run(CudaStream& stream, const Conv2dForward& a) {
  if (a.y.size() == 0) return;
  if (direct_conv2d(a).suits(stream, a.y)) return direct_conv2d(a).convolve(stream, a.bias, a.relu, a.y);
  suits_cudnn(a.shape, a.precision) ? conv_by_cudnn(stream, a) : conv_by_products(stream, a);
}

void run(CudaStream& stream, const Conv2dBackward& a) {
  if (a.dx.given()) stream.zero(a.dx.data, a.dx.size() * size_of(a.dx.dtype));
  if (a.dy.size() == 0) return;
  Conv2dBackward rest = a;
  if (direct_conv2d(a).suits(stream, a.dy)) {
    direct_conv2d(a).add_gradients(stream, a.rectified, a.dy, a.dweight, a.dbias);
    if (!a.dx.given()) return;
    rest.dweight = rest.dbias = {};
  }
  const auto by_bin = [&](auto view) {
    view.rows *= a.shape.out_bins();
    view.cols = a.shape.out_channels;
    return view;
  };
  if (a.rectified.given()) {
    run(stream, EpilogueBackward{.rule = {.activation = Activation::relu},
                                 .u = by_bin(a.rectified),
                                 .dy = by_bin(a.dy),
                                 .du = by_bin(a.scratch),
                                 .dbias = rest.dbias});
    rest.dy = a.scratch;
  } else if (rest.dbias.given()) {
    add_column_sums(stream, matrix(by_bin(a.dy)), a.dbias.as<float>());
  }
  conv_by_products(stream, rest);
}

}  // namespace ds::kernels
