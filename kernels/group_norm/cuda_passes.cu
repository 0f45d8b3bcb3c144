// Row kernels, bound by memory bandwidth. A block sums in f32, since most GPUs are slow in f64. It first subtracts its
// first row, so that a large mean does not swamp the variance, and it hands on its sums in f64.
#include "kernels/epilogue/cuda_activations.cuh"
#include "kernels/group_norm/cuda_passes.cuh"

namespace ds::kernels::cuda {
namespace {

template <int N>
__device__ Pack<N> minus(const Pack<N>& a, const Pack<N>& b) {
  return pack_of<N>([&](int k) { return a[k] - b[k]; });
}

// Sources of rows. reader() gives a function from a row to (x - centre) * scale + shift in a thread's columns.
template <int N>
struct StoredSource {
  static constexpr int kWidth = N;

  FloatsIn x;
  int64_t channels;

  __device__ auto reader(int64_t column, const Pack<N>& centre, const Pack<N>& scale, const Pack<N>& shift) const {
    return [=, *this](int64_t row) { return minus(x.load<N>(row * channels + column), centre) * scale + shift; };
  }
};

struct ComputedSource {
  static constexpr int kWidth = kNarrowUnit;

  ComputedRows rows;

  // All three go into the filters, where they cost no registers and no time.
  __device__ auto reader(int64_t column, const Pack<kWidth>& centre, const Pack<kWidth>& scale,
                         const Pack<kWidth>& shift) const {
    DirectFilters::Own filter = rows.filters.at(column);
    filter.bias = minus(filter.bias, centre) * scale + shift;
#pragma unroll
    for (Pack<kWidth>& tap : filter.taps) tap = tap * scale;
    return [filter, &windows = rows.windows](int64_t row) {
      return filter(windows.at(0, static_cast<int32_t>(windows.spans.longest), {static_cast<int32_t>(row), 0}));
    };
  }
};

// A ChannelNorm in a kernel.
struct NormArguments {
  Spans spans;
  int64_t channels;
  FloatsIn weight, bias;
  const float* moments;
  Activation activation;

  // Row `which` of a sequence's moments, or of its means.
  template <int N>
  __device__ Pack<N> pair_part(const float* pairs, int64_t s, int which) const {
    return FloatsIn(pairs).load<N>((2 * s + which) * channels + own_column<N>());
  }
  __device__ double& slab_sum(double* sums, int64_t s, int which, int64_t channel) const {
    return sums[((int64_t{blockIdx.y} * 2 + which) * spans.count + s) * channels + channel];
  }
};

template <class Source>
__global__ __launch_bounds__(kBlock) void sum_channel_powers(NormArguments n, Source source, double* of_slabs) {
  constexpr int kN = Source::kWidth;
  const int64_t column = own_column<kN>(), slab_row = int64_t{blockIdx.y} * blockDim.y;
  const Pack<kN> zeros{}, ones = pack_of<kN>([](int) { return 1.0F; });
  for (const int32_t s : sequence_stride(n.spans.count)) {
    const int64_t first = n.spans.first(s), length = column < n.channels ? n.spans.length(s) : 0;
    Pack<kN> centre{}, sums{}, squares{};
    Pack<1> rows{};
    if (slab_row < length) {
      centre = source.reader(column, zeros, ones, zeros)(first + slab_row);
      const auto centred = source.reader(column, centre, ones, zeros);
      for (const int64_t row : row_stride(length)) {
        const Pack<kN> value = centred(first + row);
        sums = sums + value;
        squares = squares + value * value;
        ++rows[0];
      }
    }
    sums = sum_down_block(sums);
    squares = sum_down_block(squares);
    const double count = sum_down_block(rows)[0];
    if (threadIdx.y != 0 || column >= n.channels) continue;
#pragma unroll
    for (int k = 0; k < kN; ++k) {
      const double total = sums[k] + count * centre[k];
      n.slab_sum(of_slabs, s, 0, column + k) = total;
      n.slab_sum(of_slabs, s, 1, column + k) = squares[k] + (sums[k] + total) * centre[k];
    }
  }
}

template <class Source>
__global__ __launch_bounds__(kBlock) void normalize_channels(NormArguments n, Source source, FloatsOut y,
                                                             FloatsOut narrow_y) {
  constexpr int kN = Source::kWidth;
  const int64_t column = own_column<kN>();
  for (const int32_t s : sequence_stride(column < n.channels ? n.spans.count : 0)) {
    const auto affine =
        source.reader(column, n.pair_part<kN>(n.moments, s, 0),
                      n.pair_part<kN>(n.moments, s, 1) * n.weight.load<kN>(column), n.bias.load<kN>(column));
    const int64_t first = n.spans.first(s);
    for (const int64_t row : row_stride(n.spans.length(s))) {
      const Pack<kN> value = activated(n.activation, affine(first + row));
      y.store((first + row) * n.channels + column, value);
      if (narrow_y) narrow_y.store((first + row) * n.channels + column, value);
    }
  }
}

// Calls visit(index, normalized, du) for this thread's rows of a sequence.
template <int N, class Visit>
__device__ void for_gradient_rows(const NormArguments& n, int32_t s, const FloatsIn& x, const FloatsIn& dy,
                                  const Visit& visit) {
  const int64_t column = own_column<N>(), first = n.spans.first(s);
  const Pack<N> mean = n.pair_part<N>(n.moments, s, 0), inverse_deviation = n.pair_part<N>(n.moments, s, 1);
  const Pack<N> weight = n.weight.load<N>(column), bias = n.bias.load<N>(column);
  for (const int64_t row : row_stride(n.spans.length(s))) {
    const int64_t i = (first + row) * n.channels + column;
    const Pack<N> normalized = minus(x.load<N>(i), mean) * inverse_deviation;
    visit(i, normalized, times_slope(n.activation, normalized * weight + bias, dy.load<N>(i)));
  }
}

template <int N>
__global__ __launch_bounds__(kBlock) void sum_channel_gradients(NormArguments n, FloatsIn x, FloatsIn dy,
                                                                double* of_slabs) {
  const int64_t column = own_column<N>();
  for (const int32_t s : sequence_stride(n.spans.count)) {
    Pack<N> sums{}, products{};
    if (column < n.channels) {
      for_gradient_rows<N>(n, s, x, dy, [&](int64_t /*i*/, const Pack<N>& normalized, const Pack<N>& du) {
        sums = sums + du;
        products = products + du * normalized;
      });
    }
    sums = sum_down_block(sums);
    products = sum_down_block(products);
    if (threadIdx.y != 0 || column >= n.channels) continue;
#pragma unroll
    for (int k = 0; k < N; ++k) {
      n.slab_sum(of_slabs, s, 0, column + k) = sums[k];
      n.slab_sum(of_slabs, s, 1, column + k) = products[k];
    }
  }
}

template <int N>
__global__ __launch_bounds__(kBlock) void channel_norm_gradient(NormArguments n, FloatsIn x, FloatsIn dy,
                                                                const float* __restrict__ means, FloatsOut dx) {
  const int64_t column = own_column<N>();
  for (const int32_t s : sequence_stride(column < n.channels ? n.spans.count : 0)) {
    const Pack<N> weight = n.weight.load<N>(column), inverse_deviation = n.pair_part<N>(n.moments, s, 1);
    const Pack<N> mean = n.pair_part<N>(means, s, 0), mean_product = n.pair_part<N>(means, s, 1);
    for_gradient_rows<N>(n, s, x, dy, [&](int64_t i, const Pack<N>& normalized, const Pack<N>& du) {
      dx.store(i, minus(du * weight, mean + normalized * mean_product) * inverse_deviation);
    });
  }
}

NormArguments norm_arguments(const ChannelNorm& n) {
  return {n.spans, n.x.cols, n.weight, n.bias, n.moments.as<float>(), n.activation};
}

Grid norm_grid(const ChannelNorm& n, int pack, Summing summing) {
  const int64_t fewest_rows = n.computed != nullptr ? 16 : summing == Summing::yes ? 8 : 4;
  return over_sequences(n.spans.count, n.spans.longest, n.x.cols, pack, fewest_rows, summing);
}

SlabPairs empty_pairs(CudaStream& stream, const ChannelNorm& n, const Grid& grid) {
  const int64_t slabs = grid.blocks.y, columns = n.spans.count * n.x.cols;
  return {stream.allocate_array<double>(slabs * 2 * columns), slabs, columns};
}

// Calls use(the source of a forward pass).
template <class Use>
auto with_source(const ChannelNorm& n, int pack, const Use& use) {
  if (n.computed != nullptr) return use(ComputedSource{*n.computed});
  if (pack == 1) return use(StoredSource<1>{n.x, n.x.cols});
  return use(StoredSource<kNarrowUnit>{n.x, n.x.cols});
}

}  // namespace

SlabPairs ChannelNorm::sum_powers(CudaStream& stream) const {
  return with_source(*this, pack_width(x.cols, x), [&]<class Source>(const Source& source) {
    const Grid grid = norm_grid(*this, Source::kWidth, Summing::yes);
    SlabPairs pairs = empty_pairs(stream, *this, grid);
    launch(stream, sum_channel_powers<Source>, grid, norm_arguments(*this), source, pairs.sums.as<double>());
    return pairs;
  });
}

void ChannelNorm::normalize(CudaStream& stream, const Out& y, const Out& narrow_y) const {
  with_source(*this, pack_width(x.cols, x, weight, bias, y, narrow_y), [&]<class Source>(const Source& source) {
    launch(stream, normalize_channels<Source>, norm_grid(*this, Source::kWidth, Summing::no), norm_arguments(*this),
           source, y, narrow_y);
  });
}

SlabPairs ChannelNorm::sum_gradient_terms(CudaStream& stream, const In& dy) const {
  const int pack = pack_width(x.cols, x, weight, bias, dy);
  const Grid grid = norm_grid(*this, pack, Summing::yes);
  SlabPairs pairs = empty_pairs(stream, *this, grid);
  launch(stream, pack == 1 ? sum_channel_gradients<1> : sum_channel_gradients<kNarrowUnit>, grid, norm_arguments(*this),
         x, dy, pairs.sums.as<double>());
  return pairs;
}

void ChannelNorm::set_input_gradient(CudaStream& stream, const In& dy, const float* means, const Out& dx) const {
  const int pack = pack_width(x.cols, x, weight, bias, dy, dx);
  launch(stream, pack == 1 ? channel_norm_gradient<1> : channel_norm_gradient<kNarrowUnit>,
         norm_grid(*this, pack, Summing::no), norm_arguments(*this), x, dy, means, dx);
}

}  // namespace ds::kernels::cuda
