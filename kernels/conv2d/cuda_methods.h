// The two ways to convolve any layer on a GPU. Both see the batch as one long sequence, the timeline: utterances end to
// end, each after its own padding of zeros and starting at a multiple of the stride. Convolving that with no padding in
// time gives every utterance's output, with a few frames between them that are thrown away.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/base/cuda/stream.h"
#include "kernels/conv2d/conv2d.h"

namespace ds::kernels::cuda {

// How many strides the filter spans in time.
constexpr int32_t strides_spanned(const ConvAxis& time) { return (time.kernel + time.stride - 1) / time.stride; }

// A stretch of the timeline, short enough for its scratch memory to stay bounded. Stretches divide the output frames
// between them, and so overlap in their input frames.
struct Stretch {
  int32_t in_frames;      // (out_frames + strides_spanned - 1) * stride
  int32_t out_frames;     // one of a few sizes if `bucketed`
  const int32_t* x_rows;  // on the device: each input frame's row of x, or -1 for zeros
  const int32_t* y_rows;  // each output frame's row of y, or -1 if it is thrown away
};

class Timeline {
 public:
  // `floats_per_frame` is the scratch memory that the method needs for each output frame.
  Timeline(CudaStream& stream, const ConvAxis& time, const Layout& x_layout, const Layout& y_layout,
           int64_t floats_per_frame, bool bucketed);

  const std::vector<Stretch>& stretches() const { return stretches_; }

 private:
  Table x_rows_, y_rows_;
  std::vector<Stretch> stretches_;
};

// For these there is at least one output element.
void conv_by_cudnn(CudaStream& stream, const Conv2dForward& a);
void conv_by_products(CudaStream& stream, const Conv2dForward& a);
// Adds into dx and dweight, if they are given. It leaves dbias alone, and knows no ReLU.
void conv_by_products(CudaStream& stream, const Conv2dBackward& a);

}  // namespace ds::kernels::cuda
