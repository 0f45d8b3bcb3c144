// The ways to do a 1-D convolution on a GPU. The backward passes leave dbias alone.
#pragma once

#include <optional>

#include "kernels/base/cuda/stream.h"
#include "kernels/conv1d/conv1d.h"
#include "kernels/conv2d/cuda_one_channel.h"

namespace ds::kernels::cuda {

// The same convolution for the direct kernels, if they take it with this y or dy.
template <class Args>
std::optional<OneChannelConv> as_one_channel(const CudaStream& stream, const Args& a, const In& y) {
  const Conv1dShape& s = a.shape;
  const OneChannelConv conv{{s.in_channels, s.out_channels, 1, {}, {s.kernel, s.stride, s.pad_before}},
                            a.x_layout,
                            a.y_layout,
                            a.x,
                            a.weight};
  return conv.suits(stream, y) ? std::optional(conv) : std::nullopt;
}

// In 16 bits these need groups whose inputs and outputs are multiples of kNarrowUnit. There is at least one output.
// The forward pass returns whether it has added the bias: it does so only where that costs no pass over y.
bool conv1d_on_timeline(CudaStream& stream, const Conv1dForward& a);
void conv1d_on_timeline(CudaStream& stream, const Conv1dBackward& a);

// These take any shape, and dweight may be left out.
void conv1d_by_unfolding(CudaStream& stream, const Conv1dForward& a);
void conv1d_by_unfolding(CudaStream& stream, const Conv1dBackward& a);

}  // namespace ds::kernels::cuda
