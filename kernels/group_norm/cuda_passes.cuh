// The passes over memory that GroupNorm and BatchNorm share. Each channel of each sequence has a mean and an inverse
// deviation, and to BatchNorm all rows are one sequence. One launch covers all sequences.
#pragma once

#include "kernels/base/cuda/column_sums.cuh"
#include "kernels/base/cuda/sequence_rows.cuh"
#include "kernels/conv2d/cuda_one_channel.cuh"
#include "kernels/epilogue/epilogue.h"

namespace ds::kernels::cuda {

// In place of a stored x: the convolution of one sequence of one bin, which each pass computes again.
struct ComputedRows {
  DirectWindows windows;
  DirectFilters filters;
};

// Two sums for each channel of each sequence, still in slabs of rows.
struct SlabPairs {
  Buffer sums;  // f64 [slabs, 2, columns]
  int64_t slabs, columns;

  // Calls store(sequence * channels + channel, the two sums) on the device, also where there are no rows.
  template <class Store>
  void add_up(CudaStream& stream, const Store& store) const {
    sum_columns<2>(stream, slabs, columns, detail::SlabSums<2>{sums.as<double>(), columns}, store);
  }
};

// y = activation((x - mean) * inverse_deviation * weight + bias)
struct ChannelNorm {
  Spans spans;
  In x;
  In moments;  // [sequences, 2, channels]
  In weight, bias;
  Activation activation = Activation::none;
  const ComputedRows* computed = nullptr;  // for the two forward passes; x then gives only the shape

  // Of x and its squares. It needs only the spans and x.
  SlabPairs sum_powers(CudaStream& stream) const;
  // narrow_y is optional.
  void normalize(CudaStream& stream, const Out& y, const Out& narrow_y) const;
  // With du = dy * the activation's slope: the sums of du and of du * normalized.
  SlabPairs sum_gradient_terms(CudaStream& stream, const In& dy) const;
  // dx = (du * weight - means[0] - normalized * means[1]) * inverse_deviation, for means shaped like the moments.
  void set_input_gradient(CudaStream& stream, const In& dy, const float* means, const Out& dx) const;
};

}  // namespace ds::kernels::cuda
