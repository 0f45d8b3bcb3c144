// Lookahead with one block to a frame. Neighbouring frames share their reads through the L2 cache.
#include <vector>

#include "kernels/base/cuda/column_sums.cuh"
#include "kernels/lookahead/lookahead.h"

namespace ds::kernels {
namespace {

using namespace cuda;

struct Window {
  int width, context;
  const int32_t* frames_left;  // in each row's sequence, counting the row itself

  __device__ bool reaches(int64_t row, int k) const { return k < frames_left[row]; }
};

Table upload_frames_left(CudaStream& stream, const Layout& layout) {
  std::vector<int32_t> frames_left;
  frames_left.reserve(layout.total());
  for (const int32_t length : layout.lengths()) {
    for (int32_t left = length; left > 0; --left) frames_left.push_back(left);
  }
  return stream.table<int32_t>(frames_left);
}

Window window_of(const In& x, const In& weight, const Table& frames_left) {
  return {static_cast<int>(x.cols), static_cast<int>(weight.cols), frames_left.as<int32_t>()};
}

__global__ void look_ahead(Window w, const float* __restrict__ weight, const float* __restrict__ x, float* y) {
  const int64_t row = blockIdx.x;
  for (const int j : block_stride(w.width)) {
    float sum = 0;
    for (int k = 0; k < w.context && w.reaches(row, k); ++k) {
      sum += weight[j * w.context + k] * x[(row + k) * w.width + j];
    }
    y[row * w.width + j] = sum;
  }
}

__global__ void look_back(Window w, const float* __restrict__ weight, const float* __restrict__ dy, float* dx) {
  const int64_t row = blockIdx.x;
  for (const int j : block_stride(w.width)) {
    float sum = 0;
    for (int k = 0; k < w.context && k <= row && w.reaches(row - k, k); ++k) {
      sum += weight[j * w.context + k] * dy[(row - k) * w.width + j];
    }
    dx[row * w.width + j] = sum;
  }
}

// Column k * width + j is the gradient of weight[j, k], so that a warp reads neighbouring values.
struct WeightTerms {
  Window w;
  const float *x, *dy;

  __device__ void operator()(int64_t row, int64_t column, double* sum) const {
    const auto k = static_cast<int>(column / w.width);
    const int64_t i = row * w.width + column % w.width;
    if (w.reaches(row, k)) *sum += dy[i] * x[i + k * w.width];
  }
};

struct AddToWeight {
  Window w;
  float* dweight;

  __device__ void operator()(int64_t column, const double* sum) const {
    dweight[column % w.width * w.context + column / w.width] += static_cast<float>(*sum);
  }
};

}  // namespace

void run(CudaStream& stream, const LookaheadForward& a) {
  const Table frames_left = upload_frames_left(stream, a.layout);
  launch(stream, look_ahead, block_per_row(a.x.rows, a.x.cols), window_of(a.x, a.weight, frames_left),
         a.weight.as<float>(), a.x.as<float>(), a.y.as<float>());
}

void run(CudaStream& stream, const LookaheadBackward& a) {
  const Table frames_left = upload_frames_left(stream, a.layout);
  const Window w = window_of(a.x, a.weight, frames_left);
  launch(stream, look_back, block_per_row(a.x.rows, a.x.cols), w, a.weight.as<float>(), a.dy.as<float>(),
         a.dx.as<float>());
  sum_columns<1>(stream, a.x.rows, a.weight.size(), WeightTerms{w, a.x.as<float>(), a.dy.as<float>()},
                 AddToWeight{w, a.dweight.as<float>()});
}

}  // namespace ds::kernels
