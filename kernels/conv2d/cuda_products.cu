// Convolution as one large matrix product. Unfolding both axes (im2col) would copy the input once per filter tap and
// leave a product only out_channels wide. Instead frequency is unfolded on the way in and time is folded on the way
// out. With the timeline cut into groups of time.stride frames, and filter tap j = span * time.stride + phase:
//   patches[group, f; phase, i, c] = x[group time.stride + phase, f freq.stride + i - freq.padding, c]
//   terms[group, f; span, o]       = patches times filters[span, o; phase, i, c]^T
//   y[t, f, o]                     = bias[o] + sum over span of terms[t + span, f; span, o]
// The product is bound by arithmetic, and the kernels here by memory bandwidth. In 16 bits the three matrices have
// that type, and zeros pad their rows to whole units.
#include "kernels/base/cuda/matrix.h"
#include "kernels/base/cuda/rows.cuh"
#include "kernels/conv2d/cuda_methods.h"
#include "kernels/epilogue/cuda_activations.cuh"

namespace ds::kernels::cuda {
namespace {

struct Sizes : ConvShape {
  Sizes(const ConvShape& shape, DType factor_type) : ConvShape(shape), type(factor_type) {}

  int padded(int width) const { return is_narrow(type) ? static_cast<int>(in_narrow_units(width)) : width; }

  DType type;
  int bins = out_bins();
  int spans = strides_spanned(time);
  int x_width = in_bins * in_channels;
  int y_width = bins * out_channels;
  int window = freq.kernel * in_channels;  // what a filter covers of one frame
  int patch_width = padded(time.stride * window);
  int term_width = padded(spans * out_channels);

  int64_t filter_floats() const { return int64_t{term_width} * patch_width; }
  int64_t floats_per_frame() const {
    return ceil_div(int64_t{bins} * (patch_width + term_width), is_narrow(type) ? 2 : 1);
  }
  int64_t product_rows(const Stretch& part) const { return int64_t{part.in_frames} / time.stride * bins; }

  // Where an input frame's window for output bin f starts in the patches.
  __device__ int64_t window_start(int frame, int f) const {
    return (int64_t{frame / time.stride} * bins + f) * patch_width + frame % time.stride * window;
  }
  // Where element e = f * out_channels + o of a frame lies in the terms.
  __device__ int64_t term(int group, int span, int e) const {
    return (int64_t{group} * bins + e / out_channels) * term_width + span * out_channels + e % out_channels;
  }
  // Where an element of the filters lies in the weight, or -1 for padding and for a tap past its end.
  __device__ int64_t weight_index(int64_t index) const {
    const auto row = static_cast<int>(index / patch_width), column = static_cast<int>(index % patch_width);
    const int j = row / out_channels * time.stride + column / window;
    const int64_t o = row % out_channels, i = column % window / in_channels, c = column % in_channels;
    return j < time.kernel && column < time.stride * window
               ? ((o * in_channels + c) * freq.kernel + i) * time.kernel + j
               : -1;
  }
};

__global__ void arrange_filters(int64_t count, Sizes z, const float* __restrict__ weight, FloatsOut filters) {
  for (const int64_t i : grid_stride(count)) {
    const int64_t at = z.weight_index(i);
    filters.set(i, at < 0 ? 0.0F : weight[at]);
  }
}

__global__ void add_filter_gradient(int64_t count, Sizes z, const float* __restrict__ dfilters, float* dweight) {
  for (const int64_t i : grid_stride(count)) {
    const int64_t at = z.weight_index(i);
    if (at >= 0) dweight[at] += dfilters[i];
  }
}

// These four take N channels at a time. A block to an input frame, a warp to a window.
template <int N>
__global__ void unfold_frequency(Sizes z, Stretch part, FloatsIn x, FloatsOut patches) {
  const int frame = static_cast<int>(blockIdx.x);
  const int64_t row = part.x_rows[frame];
  for (int f = static_cast<int>(threadIdx.x / kWarp); f < z.bins; f += static_cast<int>(blockDim.x / kWarp)) {
    const int first = (f * z.freq.stride - z.freq.padding) * z.in_channels;
    const int64_t window = z.window_start(frame, f);
    for (int e = lane() * N; e < z.window; e += kWarp * N) {
      const bool inside = row >= 0 && first + e >= 0 && first + e < z.x_width;
      patches.store(window + e, inside ? x.load<N>(row * z.x_width + first + e) : Pack<N>{});
    }
  }
}

// A block to an input frame.
template <int N>
__global__ void fold_frequency(Sizes z, Stretch part, FloatsIn dpatches, FloatsOut dx) {
  const int frame = static_cast<int>(blockIdx.x);
  const int64_t row = part.x_rows[frame], windows = z.window_start(frame, 0);
  if (row < 0) return;
  for (const int pack : block_stride(z.x_width / N)) {
    const int e = pack * N, bin = e / z.in_channels + z.freq.padding;
    const int first = bin < z.freq.kernel ? 0 : (bin - z.freq.kernel) / z.freq.stride + 1;
    const int end = std::min(bin / z.freq.stride + 1, z.bins);
    Pack<N> sum{};
    for (int f = first; f < end; ++f) {
      const int in_window = e - (f * z.freq.stride - z.freq.padding) * z.in_channels;
      sum = sum + dpatches.load<N>(windows + int64_t{f} * z.patch_width + in_window);
    }
    dx.store(row * z.x_width + e, dx.load<N>(row * z.x_width + e) + sum);
  }
}

// A block to an output frame.
template <int N>
__global__ void fold_time(Sizes z, Stretch part, FloatsIn terms, FloatsIn bias, Activation activation, FloatsOut y) {
  const int t = static_cast<int>(blockIdx.x);
  const int64_t row = part.y_rows[t];
  if (row < 0) return;
  for (const int pack : block_stride(z.y_width / N)) {
    const int e = pack * N;
    Pack<N> sum = bias.load<N>(e % z.out_channels);
    for (int span = 0; span < z.spans; ++span) sum = sum + terms.load<N>(z.term(t + span, span, e));
    y.store(row * z.y_width + e, activated(activation, sum));
  }
}

// A block to a group.
template <int N>
__global__ void unfold_time(Sizes z, Stretch part, FloatsIn dy, FloatsOut dterms) {
  const int group = static_cast<int>(blockIdx.x);
  for (const int pack : block_stride(z.y_width / N)) {
    for (int span = 0; span < z.spans; ++span) {
      const int t = group - span, e = pack * N;
      const int64_t row = t >= 0 && t < part.out_frames ? part.y_rows[t] : -1;
      dterms.store(z.term(group, span, e), row < 0 ? Pack<N>{} : dy.load<N>(row * z.y_width + e));
    }
  }
}

// Scratch memory for a factor or a result of the product.
struct ScratchMatrix {
  ScratchMatrix(CudaStream& stream, DType type, int64_t rows, int64_t cols, bool zeroed)
      : memory(stream.allocate(rows * cols * size_of(type))), view{memory.data(), type, rows, cols} {
    if (zeroed) stream.zero(view.data, view.size() * size_of(type));
  }

  Buffer memory;
  Out view;
};

// What both passes set up.
struct Workspace {
  template <class Args>
  Workspace(CudaStream& stream, const Args& a)
      : z(a.shape, weight_type(a.precision)),
        timeline(stream, z.time, a.x_layout, a.y_layout, z.floats_per_frame(), /*bucketed=*/false),
        rows(z.product_rows(timeline.stretches().front())),
        filters(stream, z.type, z.term_width, z.patch_width, /*zeroed=*/false),
        patches(stream, z.type, rows, z.patch_width, z.patch_width > z.time.stride * z.window),
        terms(stream, z.type, rows, z.term_width, z.term_width > z.spans * z.out_channels) {
    launch(stream, arrange_filters, grid_for(z.filter_floats()), z.filter_floats(), z, a.weight.template as<float>(),
           filters.view);
  }

  void unfold(CudaStream& stream, const Stretch& part, const In& x) const {
    const int pack = pack_width(z.in_channels, x);
    launch(stream, pack == 1 ? unfold_frequency<1> : unfold_frequency<kNarrowUnit>,
           block_per_row(part.in_frames, z.bins * z.window / pack), z, part, x, patches.view);
  }

  Sizes z;
  Timeline timeline;
  int64_t rows;
  ScratchMatrix filters, patches, terms;  // the backward pass keeps gradients in the last two
};

}  // namespace

void conv_by_products(CudaStream& stream, const Conv2dForward& a) {
  const Workspace w(stream, a);
  const int pack = pack_width(w.z.out_channels, a.bias, a.y);
  for (const Stretch& part : w.timeline.stretches()) {
    w.unfold(stream, part, a.x);
    set_product(stream, a.precision, matrix(w.patches.view), matrix(w.filters.view).t(), w.terms.view);
    launch(stream, pack == 1 ? fold_time<1> : fold_time<kNarrowUnit>,
           block_per_row(part.out_frames, w.z.y_width / pack), w.z, part, w.terms.view, a.bias,
           a.relu ? Activation::relu : Activation::none, a.y);
  }
}

void conv_by_products(CudaStream& stream, const Conv2dBackward& a) {
  const Workspace w(stream, a);
  const Sizes& z = w.z;
  const int in_pack = pack_width(z.in_channels, a.dx), out_pack = pack_width(z.out_channels, a.dy);
  const ScratchMatrix dfilters(stream, DType::f32, z.term_width, z.patch_width, /*zeroed=*/true);
  for (const Stretch& part : w.timeline.stretches()) {
    launch(stream, out_pack == 1 ? unfold_time<1> : unfold_time<kNarrowUnit>,
           block_per_row(part.in_frames / z.time.stride, z.y_width / out_pack), z, part, a.dy, w.terms.view);
    if (a.dweight.given()) {
      w.unfold(stream, part, a.x);
      add_product(stream, a.precision, matrix(w.terms.view).t(), matrix(w.patches.view), dfilters.view);
    }
    if (!a.dx.given()) continue;
    set_product(stream, a.precision, matrix(w.terms.view), matrix(w.filters.view), w.patches.view);
    launch(stream, in_pack == 1 ? fold_frequency<1> : fold_frequency<kNarrowUnit>,
           block_per_row(part.in_frames, z.x_width / in_pack), z, part, w.patches.view, a.dx);
  }
  if (!a.dweight.given()) return;
  launch(stream, add_filter_gradient, grid_for(z.filter_floats()), z.filter_floats(), z, dfilters.view.as<float>(),
         a.dweight.as<float>());
}

}  // namespace ds::kernels::cuda
