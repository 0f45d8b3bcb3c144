#include "kernels/conv2d/cpu_bin_conv.h"

#include <algorithm>

namespace ds::kernels::cpu {

BinConv::BinConv(ConvAxis axis, int64_t in_bins, int64_t in_channels, int64_t out_channels)
    : axis_(axis),
      in_bins_(in_bins),
      out_bins_(axis.output_size(static_cast<int32_t>(in_bins))),
      in_channels_(in_channels),
      out_channels_(out_channels) {}

void BinConv::pack_forward(const float* weights, float* packed) const {
  const int64_t depth = axis_.kernel * in_channels_;
  pack(ConstMatrix{weights, depth, out_channels_}, Order::as_is, Packed(packed, depth, out_channels_));
}

void BinConv::forward(ConstMatrix x, float* packed, Addend bias, Matrix y) const {
  const Packed weights(packed, axis_.kernel * in_channels_, out_channels_);
  for (int64_t bin = 0; bin < out_bins_; ++bin) {
    const Range taps = taps_inside(bin);
    multiply(x.col_range((taps + first_bin(bin)) * in_channels_), Order::as_is, weights,
             {.row = taps.begin * in_channels_}, bias, y.col_range(Range{bin, bin + 1} * out_channels_));
  }
}

// Taps are grouped by their remainder under the stride, and fall within a group, as the output bin then rises.
int64_t BinConv::backward_place(int64_t tap) const {
  const int64_t phase = tap % axis_.stride;
  const int64_t before = axis_.kernel / axis_.stride * phase + std::min<int64_t>(phase, axis_.kernel % axis_.stride);
  return before + (axis_.kernel - 1 - tap) / axis_.stride;
}

void BinConv::pack_backward(const float* weights, float* packed) const {
  const int64_t depth = axis_.kernel * out_channels_;
  pack(ConstMatrix{weights, depth, in_channels_}, Order::as_is, Packed(packed, depth, in_channels_));
}

void BinConv::input_gradient(ConstMatrix dy, float* packed, Matrix dx) const {
  const Packed weights(packed, axis_.kernel * out_channels_, in_channels_);
  for (int64_t bin = 0; bin < in_bins_; ++bin) {
    const int64_t padded_bin = bin + axis_.padding;
    const int64_t first = ceil_div(std::max<int64_t>(padded_bin - axis_.kernel + 1, 0), axis_.stride);
    const Range readers = Range{first, padded_bin / axis_.stride + 1} & Range{0, out_bins_};
    const int64_t place = readers.size() == 0 ? 0 : backward_place(bin - first_bin(readers.begin));
    multiply(dy.col_range(readers * out_channels_), Order::as_is, weights, {.row = place * out_channels_}, {},
             dx.col_range(Range{bin, bin + 1} * in_channels_));
  }
}

void BinConv::add_weight_gradient(ConstMatrix x, ConstMatrix dy, float* scratch, float* dweights) const {
  const Packed gradient(scratch, dy.rows, out_channels_);
  const Matrix all = {dweights, axis_.kernel * in_channels_, out_channels_};
  for (int64_t bin = 0; bin < out_bins_; ++bin) {
    const Range taps = taps_inside(bin);
    if (taps.size() == 0) continue;
    pack(dy.col_range(Range{bin, bin + 1} * out_channels_), Order::as_is, gradient);
    const Matrix part = all.row_range(taps * in_channels_);
    multiply(x.col_range((taps + first_bin(bin)) * in_channels_), Order::transposed, gradient, {}, Addend::of(part),
             part);
  }
}

}  // namespace ds::kernels::cpu
