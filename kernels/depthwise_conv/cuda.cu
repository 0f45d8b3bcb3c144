// Depthwise convolution as row kernels whose rows are the bins of frames. Bound by memory bandwidth: neighbouring
// outputs share their reads through the L1 cache, or in registers where a filter slides over time alone.
#include <vector>

#include "kernels/base/cuda/filter_taps.cuh"
#include "kernels/base/cuda/sequence_rows.cuh"
#include "kernels/depthwise_conv/depthwise_conv.h"

namespace ds::kernels {
namespace {

using namespace cuda;

// The forward pass goes from x to y. The input's gradient is the same with the two exchanged.
struct DepthwisePass {
  const Layout& from;
  const Layout& to;
  bool forward;

  // The taps of each frame of `to`, whose places are rows of `from`. Layers of one shape share the table.
  Table tap_runs(CudaStream& stream, ConvAxis axis) const {
    std::vector<int32_t> source = {axis.kernel, axis.stride, axis.padding};
    const Layout& inputs = forward ? from : to;
    source.insert(source.end(), inputs.lengths().begin(), inputs.lengths().end());
    return stream.derived_table(forward ? "taps read" : "tap readers", std::as_bytes(std::span(source)), [&] {
      std::vector<TapRun> runs;
      runs.reserve(to.total());
      for (int32_t s = 0; s < to.count(); ++s) {
        for (int32_t t = 0; t < to.length(s); ++t)
          runs.emplace_back((forward ? TapRun::read_by : TapRun::readers_of)(axis, t, from.length(s))).place +=
              from.offset(s);
      }
      return stream.upload_array<TapRun>(runs);
    });
  }
};

struct ChannelFilters {
  int32_t channels, frames, bins;  // the last two are the kernel's
  FloatsIn by_tap, bias;

  template <int N>
  __device__ Pack<N> tap(int32_t frame, int32_t bin) const {
    return FloatsIn(by_tap.data).load<N>((frame * bins + bin) * channels + own_column<N>());
  }
  template <int N>
  __device__ Pack<N> start() const {
    return bias ? bias.load<N>(own_column<N>()) : Pack<N>{};
  }
};

template <int N>
__global__ void filter_bins(ChannelFilters filters, int32_t frames, int32_t from_bins, int32_t to_bins,
                            const TapRun* __restrict__ in_time, const TapRun* __restrict__ in_freq, FloatsIn from,
                            FloatsOut to) {
  const int64_t column = own_column<N>();
  for (const BinPlace place : BinStride(to_bins).over(column < filters.channels ? frames : 0)) {
    const TapRun bins = in_freq[place.bin];
    Pack<N> sum = filters.start<N>();
    for (TapRun t = in_time[place.frame]; t.more(); t.advance()) {
      for (TapRun f = bins; f.more(); f.advance()) {
        const int64_t row = int64_t{t.place} * from_bins + f.place;
        sum = sum + filters.tap<N>(t.first, f.first) * from.load<N>(row * filters.channels + column);
      }
    }
    to.store((int64_t{place.frame} * to_bins + place.bin) * filters.channels + column, sum);
  }
}

constexpr int kSlidingFrames = 4;

// One bin at a stride of 1. A thread makes a tile of frames, and each tap costs it one new frame of the input.
__global__ __launch_bounds__(kBlock, 2) void filter_time_tiles(ChannelFilters filters, bool reversed, int32_t padding,
                                                               Spans inputs, Spans outputs, FloatsIn from,
                                                               FloatsOut to) {
  using Unit = Pack<kNarrowUnit>;
  const int64_t column = own_column<kNarrowUnit>();
  for (const int32_t s : sequence_stride(column < filters.channels ? outputs.count : 0)) {
    const int64_t from_first = inputs.first(s), to_first = outputs.first(s);
    const auto from_frames = static_cast<int32_t>(inputs.length(s)),
               to_frames = static_cast<int32_t>(outputs.length(s));
    for (const int64_t tile : row_stride(ceil_div(to_frames, kSlidingFrames))) {
      const auto first = static_cast<int32_t>(tile * kSlidingFrames);
      Unit sums[kSlidingFrames], window[kSlidingFrames];
      with_known_type(from, [&](const FloatsIn& known) {
        const auto input = [&](int32_t k) {
          const int32_t t = first - padding + k;
          return t >= 0 && t < from_frames ? known.load<kNarrowUnit>((from_first + t) * filters.channels + column)
                                           : Unit{};
        };
#pragma unroll
        for (int k = 0; k < kSlidingFrames; ++k) {
          sums[k] = filters.start<kNarrowUnit>();
          if (k > 0) window[k] = input(k - 1);
        }
#pragma unroll 2
        for (int32_t j = 0; j < filters.frames; ++j) {
          const Unit tap = filters.tap<kNarrowUnit>(reversed ? filters.frames - 1 - j : j, 0);
#pragma unroll
          for (int k = 0; k < kSlidingFrames; ++k) {
            window[k] = k + 1 < kSlidingFrames ? window[(k + 1) % kSlidingFrames] : input(j + k);
            sums[k] = sums[k] + tap * window[k];
          }
        }
      });
#pragma unroll
      for (int k = 0; k < kSlidingFrames; ++k) {
        if (first + k < to_frames) to.store((to_first + first + k) * filters.channels + column, sums[k]);
      }
    }
  }
}

constexpr int kTapsAtOnce = 9;

// A thread sums kTapsAtOnce taps and the bias from one read of dy. With more taps, blocks that are neighbours along x
// take the same rows at about the same time, so that the L2 cache serves all but the first.
template <int N>
__global__ __launch_bounds__(kBlock) void depthwise_filter_gradient(DepthwiseShape shape, int32_t frames, int32_t bins,
                                                                    int32_t tap_groups,
                                                                    const TapRun* __restrict__ in_time, FloatsIn x,
                                                                    FloatsIn dy, TapSums totals) {
  const int32_t first_tap = static_cast<int32_t>(blockIdx.x) % tap_groups * kTapsAtOnce;
  const int64_t column = int64_t{blockIdx.x / tap_groups * blockDim.x + threadIdx.x} * N;
  const BinPlace first{first_tap / shape.freq.kernel, first_tap % shape.freq.kernel};
  Pack<N> sums[kTapsAtOnce] = {}, bias_sums{};
  for (const BinPlace place : BinStride(bins).over(column < shape.channels ? frames : 0)) {
    const TapRun t = in_time[place.frame];
    const Pack<N> gradient = dy.load<N>((int64_t{place.frame} * bins + place.bin) * shape.channels + column);
    bias_sums = bias_sums + gradient;
    with_known_type(x, [&](const FloatsIn& known) {
      BinPlace tap = first;
#pragma unroll
      for (Pack<N>& sum : sums) {
        const int32_t bin = place.bin * shape.freq.stride + tap.bin - shape.freq.padding;
        const bool inside = tap.frame >= t.first && tap.frame < t.end && bin >= 0 && bin < shape.in_bins;
        const int64_t row = int64_t{t.place + tap.frame - t.first} * shape.in_bins + bin;
        sum = sum + gradient * (inside ? known.load<N>(row * shape.channels + column) : Pack<N>{});
        tap = tap.bin + 1 < shape.freq.kernel ? BinPlace{tap.frame, tap.bin + 1} : BinPlace{tap.frame + 1, 0};
      }
    });
  }
#pragma unroll
  for (int k = 0; k < kTapsAtOnce; ++k) {
    if (first_tap + k < totals.taps) totals.set(first_tap + k, column, sums[k]);
  }
  if (first_tap == 0) totals.set(totals.taps, column, bias_sums);
}

void filter_channels(CudaStream& stream, const DepthwiseShape& shape, const DepthwisePass& pass, const In& weight,
                     const In& bias, const In& from, const Out& to) {
  if (to.rows == 0) return;
  const Buffer by_tap = taps_first(stream, weight);
  const ChannelFilters filters{shape.channels, shape.time.kernel, shape.freq.kernel, by_tap.data(), bias};
  const int pack = pack_width(shape.channels, bias, from, to);
  const bool slides = shape.time.stride == 1 && shape.in_bins == 1 && shape.freq.kernel == 1;
  if (stream.has_fast_kernels() && slides && pack == kNarrowUnit) {
    const int32_t padding = pass.forward ? shape.time.padding : shape.time.kernel - 1 - shape.time.padding;
    const Grid grid = over_sequences(pass.to.count(), ceil_div(pass.to.longest(), kSlidingFrames), to.cols, pack, 1);
    return launch(stream, filter_time_tiles, grid, filters, !pass.forward, padding, spans_of(stream, pass.from),
                  spans_of(stream, pass.to), from, to);
  }
  const Layout from_bins({static_cast<int32_t>(from.cols / shape.channels)});
  const Layout to_bins({static_cast<int32_t>(to.cols / shape.channels)});
  const Table in_time = pass.tap_runs(stream, shape.time);
  const Table in_freq = DepthwisePass{from_bins, to_bins, pass.forward}.tap_runs(stream, shape.freq);
  launch(stream, pack == 1 ? filter_bins<1> : filter_bins<kNarrowUnit>,
         over_rows(to.rows * to_bins.total(), shape.channels, pack), filters, to.rows, from_bins.total(),
         to_bins.total(), in_time.as<TapRun>(), in_freq.as<TapRun>(), from, to);
}

}  // namespace

void run(CudaStream& stream, const DepthwiseConvForward& a) {
  filter_channels(stream, a.shape, {a.x_layout, a.y_layout, /*forward=*/true}, a.weight, a.bias, a.x, a.y);
}

void run(CudaStream& stream, const DepthwiseConvBackward& a) {
  const DepthwiseShape& shape = a.shape;
  if (a.dx.given())
    filter_channels(stream, shape, {a.y_layout, a.x_layout, /*forward=*/false}, a.weight, {}, a.dy, a.dx);
  const Table in_time = DepthwisePass{a.x_layout, a.y_layout, /*forward=*/true}.tap_runs(stream, shape.time);
  const int pack = pack_width(shape.channels, a.x, a.dy);
  const int64_t tap_groups = ceil_div(shape.taps(), kTapsAtOnce);
  Grid grid = over_rows(a.dy.rows * shape.out_bins(), shape.channels, pack, Summing::yes);
  grid.blocks.x *= tap_groups;
  sum_tap_gradients(stream, grid, a.dweight, a.dbias, [&](const TapSums& totals) {
    launch(stream, pack == 1 ? depthwise_filter_gradient<1> : depthwise_filter_gradient<kNarrowUnit>, grid, shape,
           a.dy.rows, shape.out_bins(), tap_groups, in_time.as<TapRun>(), a.x, a.dy, totals);
  });
}

}  // namespace ds::kernels
