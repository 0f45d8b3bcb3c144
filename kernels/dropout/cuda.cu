// Dropout with one block to a frame. Bound by memory bandwidth.
#include <vector>

#include "kernels/base/cuda/launch.cuh"
#include "kernels/dropout/dropout.h"

namespace ds::kernels {
namespace {

using namespace cuda;

struct Frame {
  uint64_t key;
  uint32_t first_position;
};

__global__ void drop(int width, uint32_t threshold, float scale, bool rectify, const Frame* __restrict__ frames,
                     const float* x, float* y) {
  const Frame& frame = frames[blockIdx.x];
  const int64_t first = int64_t{blockIdx.x} * width;
  for (const int k : block_stride(width)) {
    const float value = rectify && x[first + k] < 0 ? 0.0F : x[first + k];
    y[first + k] = dropout_keeps(frame.key, frame.first_position + k, threshold) ? value * scale : 0.0F;
  }
}

}  // namespace

void run(CudaStream& stream, const Dropout& a) {
  std::vector<Frame> frames;
  frames.reserve(a.layout.total());
  for (int32_t s = 0; s < a.layout.count(); ++s) {
    for (int32_t t = 0; t < a.layout.length(s); ++t) frames.push_back({a.keys[s], static_cast<uint32_t>(t * a.x.cols)});
  }
  const Buffer on_device = stream.upload_array<Frame>(frames);
  launch(stream, drop, block_per_row(a.x.rows, a.x.cols), a.x.cols, dropout_threshold(a.rate), 1 / (1 - a.rate),
         a.rectify, on_device.as<Frame>(), a.x.as<float>(), a.y.as<float>());
}

}  // namespace ds::kernels
