// Both are row kernels whose rows are the bins of the output. They are bound by writing y, or by reading its gradient.
#include "kernels/base/cuda/filter_taps.cuh"
#include "kernels/conv2d/cuda_one_channel.cuh"
#include "kernels/epilogue/cuda_activations.cuh"

namespace ds::kernels::cuda {
namespace {

constexpr int64_t kFewestDirectRows = 16;

// Calls visit(window, index in y) for each of this thread's outputs.
template <class Visit>
__device__ void for_direct_outputs(const DirectWindows& windows, const Spans& outputs, int32_t bins, int32_t channels,
                                   const Visit& visit) {
  const BinStride places(bins);
  for (const int32_t s : sequence_stride(outputs.count)) {
    const int64_t x_first = windows.spans.first(s), y_first = outputs.first(s);
    const auto frames = static_cast<int32_t>(windows.spans.length(s));
    for (const BinPlace place : places.over(static_cast<int32_t>(outputs.length(s)))) {
      visit(windows.at(x_first, frames, place),
            ((y_first + place.frame) * bins + place.bin) * channels + own_column<kNarrowUnit>());
    }
  }
}

__global__ __launch_bounds__(kBlock) void convolve_one_channel(DirectWindows windows, DirectFilters filters,
                                                               Spans outputs, int32_t bins, bool relu, FloatsOut y) {
  if (own_column<kNarrowUnit>() >= filters.channels) return;
  const DirectFilters::Own filter = filters.at(own_column<kNarrowUnit>());
  for_direct_outputs(windows, outputs, bins, filters.channels, [&](const DirectWindow& window, int64_t i) {
    y.store(i, activated(relu ? Activation::relu : Activation::none, filter(window)));
  });
}

__global__ __launch_bounds__(kBlock) void one_channel_filter_gradient(DirectWindows windows, Spans outputs,
                                                                      int32_t bins, FloatsIn rectified, FloatsIn dy,
                                                                      TapSums totals) {
  const int64_t column = own_column<kNarrowUnit>();
  DirectFilters::Own sums{};
  if (column < totals.channels) {
    for_direct_outputs(windows, outputs, bins, totals.channels, [&](const DirectWindow& window, int64_t i) {
      Pack<kNarrowUnit> gradient;
      with_known_type(dy, [&](const FloatsIn& known) {
        const Pack<kNarrowUnit> y =
            rectified ? FloatsIn(rectified.data, known.dtype).load<kNarrowUnit>(i) : Pack<kNarrowUnit>{};
        gradient = times_slope(rectified ? Activation::relu : Activation::none, y, known.load<kNarrowUnit>(i));
      });
      sums.bias = sums.bias + gradient;
#pragma unroll
      for (int k = 0; k < kMostDirectTaps; ++k) sums.taps[k] = sums.taps[k] + gradient * window[k];
    });
  }
#pragma unroll
  for (int k = 0; k < kMostDirectTaps; ++k) {
    if (k < totals.taps) totals.set(k, column, sums.taps[k]);
  }
  totals.set(totals.taps, column, sums.bias);
}

Grid direct_grid(const OneChannelConv& conv, Summing summing) {
  return over_sequences(conv.y_layout.count(), int64_t{conv.y_layout.longest()} * conv.shape.out_bins(),
                        conv.shape.out_channels, kNarrowUnit, kFewestDirectRows, summing);
}

}  // namespace

DirectWindows::DirectWindows(CudaStream& stream, const OneChannelConv& conv)
    : x(conv.x.as<float>()),
      spans(spans_of(stream, conv.x_layout)),
      bins(conv.shape.in_bins),
      time(conv.shape.time),
      freq(conv.shape.freq) {
  for (int32_t k = 0; k < time.kernel * freq.kernel; ++k)
    taps[k] = {k % time.kernel, k / time.kernel, k % time.kernel * bins + k / time.kernel};
}

bool OneChannelConv::suits(const CudaStream& stream, const In& y) const {
  return stream.has_fast_kernels() && shape.in_channels == 1 && weight.cols <= kMostDirectTaps &&
         x.dtype == DType::f32 && pack_width(shape.out_channels, y) == kNarrowUnit;
}

void OneChannelConv::convolve(CudaStream& stream, const In& bias, bool relu, const Out& y) const {
  const Buffer by_tap = taps_first(stream, weight);
  launch(stream, convolve_one_channel, direct_grid(*this, Summing::no), {stream, *this},
         {by_tap.as<float>(), bias.as<float>(), static_cast<int32_t>(weight.cols), shape.out_channels},
         spans_of(stream, y_layout), shape.out_bins(), relu, y);
}

void OneChannelConv::add_gradients(CudaStream& stream, const In& rectified, const In& dy, const InOut& dweight,
                                   const InOut& dbias) const {
  const Grid grid = direct_grid(*this, Summing::yes);
  sum_tap_gradients(stream, grid, dweight, dbias, [&](const TapSums& totals) {
    launch(stream, one_channel_filter_gradient, grid, {stream, *this}, spans_of(stream, y_layout), shape.out_bins(),
           rectified, dy, totals);
  });
}

}  // namespace ds::kernels::cuda
