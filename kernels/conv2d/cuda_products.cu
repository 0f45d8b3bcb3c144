// Convolution as one large matrix product. Unfolding both axes (im2col) would copy the input once per filter tap and
// leave a product only out_channels wide. Instead frequency is unfolded on the way in and time is folded on the way
// out. With the timeline cut into groups of time.stride frames, and filter tap j = span * time.stride + phase:
//   patches[group, f; phase, i, c] = x[group time.stride + phase, f freq.stride + i - freq.padding, c]
//   terms[group, f; span, o]       = patches times filters[span, o; phase, i, c]^T
//   y[t, f, o]                     = bias[o] + sum over span of terms[t + span, f; span, o]
// The product is bound by arithmetic, and the kernels here by memory bandwidth.
#include "kernels/base/cuda/launch.cuh"
#include "kernels/base/cuda/matrix.h"
#include "kernels/conv2d/cuda_methods.h"

namespace ds::kernels::cuda {
namespace {

struct Sizes : ConvShape {
  explicit Sizes(const ConvShape& shape) : ConvShape(shape) {}

  int bins = out_bins();
  int spans = strides_spanned(time);
  int x_width = in_bins * in_channels;
  int y_width = bins * out_channels;
  int window = freq.kernel * in_channels;  // what a filter covers of one frame
  int patch_width = time.stride * window;
  int term_width = spans * out_channels;

  int64_t filter_floats() const { return int64_t{term_width} * patch_width; }
  int64_t floats_per_frame() const { return int64_t{bins} * (patch_width + term_width); }
  int64_t product_rows(const Stretch& part) const { return int64_t{part.in_frames} / time.stride * bins; }

  // Where an input frame's window for output bin f starts in the patches.
  __device__ int64_t window_start(int frame, int f) const {
    return (int64_t{frame / time.stride} * bins + f) * patch_width + frame % time.stride * window;
  }
  // Where element e = f * out_channels + o of a frame lies in the terms.
  __device__ int64_t term(int group, int span, int e) const {
    return (int64_t{group} * bins + e / out_channels) * term_width + span * out_channels + e % out_channels;
  }
  // Where an element of the filters lies in the weight, or -1 for a tap past its end.
  __device__ int64_t weight_index(int64_t index) const {
    const auto row = static_cast<int>(index / patch_width), column = static_cast<int>(index % patch_width);
    const int j = row / out_channels * time.stride + column / window;
    const int64_t o = row % out_channels, i = column % window / in_channels, c = column % in_channels;
    return j < time.kernel ? ((o * in_channels + c) * freq.kernel + i) * time.kernel + j : -1;
  }
};

__global__ void arrange_filters(int64_t count, Sizes z, const float* __restrict__ weight, float* filters) {
  for (const int64_t i : grid_stride(count)) {
    const int64_t at = z.weight_index(i);
    filters[i] = at < 0 ? 0.0F : weight[at];
  }
}

__global__ void add_filter_gradient(int64_t count, Sizes z, const float* __restrict__ dfilters, float* dweight) {
  for (const int64_t i : grid_stride(count)) {
    const int64_t at = z.weight_index(i);
    if (at >= 0) dweight[at] += dfilters[i];
  }
}

// A block to an input frame, a warp to a window.
__global__ void unfold_frequency(Sizes z, Stretch part, const float* __restrict__ x, float* patches) {
  const int frame = static_cast<int>(blockIdx.x);
  const int64_t row = part.x_rows[frame];
  for (int f = static_cast<int>(threadIdx.x / kWarp); f < z.bins; f += static_cast<int>(blockDim.x / kWarp)) {
    const int first = (f * z.freq.stride - z.freq.padding) * z.in_channels;
    float* window = patches + z.window_start(frame, f);
    for (const int e : lane_stride(z.window)) {
      const bool inside = row >= 0 && first + e >= 0 && first + e < z.x_width;
      window[e] = inside ? x[row * z.x_width + first + e] : 0.0F;
    }
  }
}

// A block to an input frame.
__global__ void fold_frequency(Sizes z, Stretch part, const float* __restrict__ dpatches, float* dx) {
  const int frame = static_cast<int>(blockIdx.x);
  const int64_t row = part.x_rows[frame];
  if (row < 0) return;
  const float* windows = dpatches + z.window_start(frame, 0);
  for (const int e : block_stride(z.x_width)) {
    const int bin = e / z.in_channels + z.freq.padding;
    const int first = bin < z.freq.kernel ? 0 : (bin - z.freq.kernel) / z.freq.stride + 1;
    const int end = std::min(bin / z.freq.stride + 1, z.bins);
    float sum = 0;
    for (int f = first; f < end; ++f) {
      sum += windows[int64_t{f} * z.patch_width + e - (f * z.freq.stride - z.freq.padding) * z.in_channels];
    }
    dx[row * z.x_width + e] += sum;
  }
}

// A block to an output frame.
__global__ void fold_time(Sizes z, Stretch part, const float* __restrict__ terms, const float* __restrict__ bias,
                          float* y) {
  const int t = static_cast<int>(blockIdx.x);
  const int64_t row = part.y_rows[t];
  if (row < 0) return;
  for (const int e : block_stride(z.y_width)) {
    float sum = bias[e % z.out_channels];
    for (int span = 0; span < z.spans; ++span) sum += terms[z.term(t + span, span, e)];
    y[row * z.y_width + e] = sum;
  }
}

// A block to a group.
__global__ void unfold_time(Sizes z, Stretch part, const float* __restrict__ dy, float* dterms) {
  const int group = static_cast<int>(blockIdx.x);
  for (const int e : block_stride(z.y_width)) {
    for (int span = 0; span < z.spans; ++span) {
      const int t = group - span;
      const int64_t row = t >= 0 && t < part.out_frames ? part.y_rows[t] : -1;
      dterms[z.term(group, span, e)] = row < 0 ? 0.0F : dy[row * z.y_width + e];
    }
  }
}

// What both passes set up.
struct Workspace {
  template <class Args>
  Workspace(CudaStream& stream, const Args& a)
      : z(a.shape),
        timeline(stream, z.time, a.x_layout, a.y_layout, z.floats_per_frame(), /*bucketed=*/false),
        rows(z.product_rows(timeline.stretches().front())),
        filters(stream.allocate_array<float>(z.filter_floats())),
        patches(stream.allocate_array<float>(rows * z.patch_width)),
        terms(stream.allocate_array<float>(rows * z.term_width)) {
    launch(stream, arrange_filters, grid_for(z.filter_floats()), z.filter_floats(), z, a.weight.template as<float>(),
           filters.as<float>());
  }

  Matrix filter_matrix() const { return {filters.as<float>(), z.term_width, z.patch_width}; }
  Matrix patch_matrix() const { return {patches.as<float>(), rows, z.patch_width}; }
  Matrix term_matrix() const { return {terms.as<float>(), rows, z.term_width}; }

  void unfold(CudaStream& stream, const Stretch& part, const In& x) const {
    launch(stream, unfold_frequency, block_per_row(part.in_frames, z.bins * z.window), z, part, x.as<float>(),
           patches.as<float>());
  }

  Sizes z;
  Timeline timeline;
  int64_t rows;
  Buffer filters, patches, terms;  // the backward pass keeps gradients in the last two
};

}  // namespace

void conv_by_products(CudaStream& stream, const Conv2dForward& a) {
  const Workspace w(stream, a);
  for (const Stretch& part : w.timeline.stretches()) {
    w.unfold(stream, part, a.x);
    set_product(stream, a.precision, w.patch_matrix(), w.filter_matrix().t(), w.terms.as<float>());
    launch(stream, fold_time, block_per_row(part.out_frames, w.z.y_width), w.z, part, w.terms.as<float>(),
           a.bias.as<float>(), a.y.as<float>());
  }
}

void conv_by_products(CudaStream& stream, const Conv2dBackward& a) {
  const Workspace w(stream, a);
  const Sizes& z = w.z;
  const Buffer dfilters = stream.allocate_array<float>(z.filter_floats());
  stream.zero(dfilters.data(), dfilters.bytes());
  for (const Stretch& part : w.timeline.stretches()) {
    w.unfold(stream, part, a.x);
    launch(stream, unfold_time, block_per_row(part.in_frames / z.time.stride, z.y_width), z, part, a.dy.as<float>(),
           w.terms.as<float>());
    add_product(stream, a.precision, w.term_matrix().t(), w.patch_matrix(), dfilters.as<float>());
    if (!a.dx.given()) continue;
    set_product(stream, a.precision, w.term_matrix(), w.filter_matrix(), w.patches.as<float>());
    launch(stream, fold_frequency, block_per_row(part.in_frames, z.x_width), z, part, w.patches.as<float>(),
           a.dx.as<float>());
  }
  launch(stream, add_filter_gradient, grid_for(z.filter_floats()), z.filter_floats(), z, dfilters.as<float>(),
         a.dweight.as<float>());
}

}  // namespace ds::kernels::cuda
