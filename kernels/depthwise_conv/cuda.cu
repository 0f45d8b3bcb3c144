// Depthwise convolution with one block to a frame and channels along a warp. Bound by memory bandwidth; neighbouring
// frames share their reads through the L2 cache.
#include <vector>

#include "kernels/base/cuda/column_sums.cuh"
#include "kernels/base/cuda/matrix.h"
#include "kernels/depthwise_conv/depthwise_conv.h"

namespace ds::kernels {
namespace {

using namespace cuda;

// The taps in time of each frame of `own`, whose places are rows of `other`.
template <class RunOf>
Table upload_time_runs(CudaStream& stream, ConvAxis time, const Layout& own, const Layout& other, RunOf run_of) {
  std::vector<TapRun> runs;
  runs.reserve(own.total());
  for (int32_t s = 0; s < own.count(); ++s) {
    for (int32_t t = 0; t < own.length(s); ++t)
      runs.emplace_back(run_of(time, t, other.length(s))).place += other.offset(s);
  }
  return stream.table<TapRun>(runs);
}

// The forward pass, or with outputs and inputs exchanged, the input's gradient.
template <bool kForward>
__global__ void filter_frame(DepthwiseShape shape, int from_bins, int to_bins, const TapRun* __restrict__ runs,
                             const float* __restrict__ weight, const float* __restrict__ bias,
                             const float* __restrict__ from, float* to) {
  const int width = to_bins * shape.channels;
  for (const int k : block_stride(width)) {
    const int bin = k / shape.channels, c = k % shape.channels;
    const TapRun in_freq =
        kForward ? TapRun::read_by(shape.freq, bin, from_bins) : TapRun::readers_of(shape.freq, bin, from_bins);
    float sum = bias != nullptr ? bias[c] : 0.0F;
    for (TapRun t = runs[blockIdx.x]; t.more(); t.advance()) {
      const float* taps = weight + (c * shape.time.kernel + t.first) * shape.freq.kernel;
      const float* frame = from + int64_t{t.place} * from_bins * shape.channels + c;
      for (TapRun f = in_freq; f.more(); f.advance()) sum += taps[f.first] * frame[f.place * shape.channels];
    }
    to[int64_t{blockIdx.x} * width + k] = sum;
  }
}

// A row is a bin of an output frame. Column tap * channels + c is the gradient of weight[c, tap], so that a warp reads
// neighbouring values.
struct FilterTerms {
  DepthwiseShape shape;
  int out_bins;
  const TapRun* runs;
  const float *x, *dy;

  __device__ void operator()(int64_t row, int64_t column, double* sum) const {
    const int tap = static_cast<int>(column) / shape.channels, c = static_cast<int>(column) % shape.channels;
    const int j = tap / shape.freq.kernel, i = tap % shape.freq.kernel;
    const int bin = static_cast<int>(row % out_bins) * shape.freq.stride + i - shape.freq.padding;
    const TapRun& t = runs[row / out_bins];
    if (j < t.first || j >= t.end || bin < 0 || bin >= shape.in_bins) return;
    const int64_t place = int64_t{t.place + j - t.first} * shape.in_bins + bin;
    *sum += dy[row * shape.channels + c] * x[place * shape.channels + c];
  }
};

struct AddToFilter {
  int channels, taps;
  float* dweight;

  __device__ void operator()(int64_t column, const double* sum) const {
    dweight[column % channels * taps + column / channels] += static_cast<float>(*sum);
  }
};

}  // namespace

void run(CudaStream& stream, const DepthwiseConvForward& a) {
  const Table runs = upload_time_runs(stream, a.shape.time, a.y_layout, a.x_layout, TapRun::read_by);
  launch(stream, filter_frame<true>, block_per_row(a.y.rows, a.y.cols), a.shape, a.shape.in_bins, a.shape.out_bins(),
         runs.as<TapRun>(), a.weight.as<float>(), a.bias.as<float>(), a.x.as<float>(), a.y.as<float>());
}

void run(CudaStream& stream, const DepthwiseConvBackward& a) {
  const DepthwiseShape& shape = a.shape;
  if (a.dx.given()) {
    const Table readers = upload_time_runs(stream, shape.time, a.x_layout, a.y_layout, TapRun::readers_of);
    launch(stream, filter_frame<false>, block_per_row(a.dx.rows, a.dx.cols), shape, shape.out_bins(), shape.in_bins,
           readers.as<TapRun>(), a.weight.as<float>(), nullptr, a.dy.as<float>(), a.dx.as<float>());
  }
  const Table runs = upload_time_runs(stream, shape.time, a.y_layout, a.x_layout, TapRun::read_by);
  const int64_t places = a.dy.rows * shape.out_bins();
  sum_columns<1>(stream, places, a.weight.size(),
                 FilterTerms{shape, shape.out_bins(), runs.as<TapRun>(), a.x.as<float>(), a.dy.as<float>()},
                 AddToFilter{shape.channels, shape.taps(), a.dweight.as<float>()});
  if (a.dbias.given()) add_column_sums(stream, {a.dy.as<float>(), places, shape.channels}, a.dbias.as<float>());
}

}  // namespace ds::kernels
