// A convolution of one input channel with a small filter: a waveform's first layer, or a 3 x 3 one on a spectrogram.
// A product that shallow would spend its time on unfolding, so these kernels sum it directly, in f32.
#pragma once

#include "kernels/base/cuda/stream.h"
#include "kernels/conv2d/conv2d.h"

namespace ds::kernels::cuda {

constexpr int kMostDirectTaps = 10;

// The layouts say how many frames come out, so the padding in time is only that before a sequence.
struct OneChannelConv {
  ConvShape shape;
  const Layout& x_layout;
  const Layout& y_layout;
  In x, weight;

  // Whether the kernels take it, with this y or dy.
  bool suits(const CudaStream& stream, const In& y) const;
  // The bias is optional.
  void convolve(CudaStream& stream, const In& bias, bool relu, const Out& y) const;
  // `rectified` is the result, if there was a ReLU. dbias is optional.
  void add_gradients(CudaStream& stream, const In& rectified, const In& dy, const InOut& dweight,
                     const InOut& dbias) const;
};

}  // namespace ds::kernels::cuda
