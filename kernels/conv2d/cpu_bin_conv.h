// A convolution along frequency alone, on rows of [bins, channels]. The bins under the taps lie side by side, so each
// output bin is one matrix product on a range of columns, and taps that fall on padding are left out of that range.
// Its methods run on the calling thread.
#pragma once

#include <cstdint>

#include "kernels/base/cpu/gemm.h"
#include "kernels/conv2d/conv2d.h"

namespace ds::kernels::cpu {

class BinConv {
 public:
  BinConv(ConvAxis axis, int64_t in_bins, int64_t in_channels, int64_t out_channels);

  int64_t in_width() const { return in_bins_ * in_channels_; }
  int64_t out_width() const { return out_bins_ * out_channels_; }
  int64_t weight_count() const { return axis_.kernel * in_channels_ * out_channels_; }

  // The forward pass and the weights' gradient order the weights as [tap, input channel, output channel].
  int64_t forward_index(int64_t tap, int64_t in, int64_t out) const {
    return (tap * in_channels_ + in) * out_channels_ + out;
  }
  int64_t forward_size() const { return Packed::size(axis_.kernel * in_channels_, out_channels_); }
  void pack_forward(const float* weights, float* packed) const;
  void forward(ConstMatrix x, float* packed, Addend bias, Matrix y) const;

  // The input's gradient orders them so that the taps that reach one input bin are neighbours.
  int64_t backward_index(int64_t tap, int64_t in, int64_t out) const {
    return (backward_place(tap) * out_channels_ + out) * in_channels_ + in;
  }
  int64_t backward_size() const { return Packed::size(axis_.kernel * out_channels_, in_channels_); }
  void pack_backward(const float* weights, float* packed) const;
  void input_gradient(ConstMatrix dy, float* packed, Matrix dx) const;

  int64_t gradient_scratch_size(int64_t rows) const { return Packed::size(rows, out_channels_); }
  void add_weight_gradient(ConstMatrix x, ConstMatrix dy, float* scratch, float* dweights) const;

 private:
  int64_t first_bin(int64_t out_bin) const { return out_bin * axis_.stride - axis_.padding; }
  Range taps_inside(int64_t out_bin) const {
    return Range{0, axis_.kernel} & (Range{0, in_bins_} + -first_bin(out_bin));
  }
  int64_t backward_place(int64_t tap) const;

  ConvAxis axis_;
  int64_t in_bins_, out_bins_, in_channels_, out_channels_;
};

// Calls visit(index in PyTorch's order, out channel, in channel, frequency tap, time tap) for each weight, in parallel.
template <class Visit>
void for_each_weight(CpuStream& stream, const ConvShape& shape, const Visit& visit) {
  const int64_t outs = shape.out_channels, ins = shape.in_channels, rows = shape.freq.kernel, taps = shape.time.kernel;
  stream.parallel_ranges(rows, outs * ins * taps, [&](Range range) {
    for (int64_t i = range.begin; i < range.end; ++i) {
      for (int64_t o = 0; o < outs; ++o) {
        for (int64_t c = 0; c < ins; ++c) {
          for (int64_t j = 0; j < taps; ++j) visit(((o * ins + c) * rows + i) * taps + j, o, c, i, j);
        }
      }
    }
  });
}

}  // namespace ds::kernels::cpu
