// Several products of one shape in one cuBLAS call.
#pragma once

#include "kernels/base/cuda/matrix.h"

namespace ds::kernels::cuda {

// The first of several matrices, and the elements from each to the next.
struct MatrixSeries {
  Matrix first;
  int64_t step;
};

// The same for results, which may interleave but not overlap.
struct ProductSeries {
  Product first;
  int64_t stride, step;
};

// c[i] = a[i] b[i] for i below `count`, with sums in f32. Nothing is copied, so the factors must have the precision's
// type. In 16 bits, all pointers, strides, steps and stored widths must be multiples of 16 bytes.
void set_products(CudaStream& stream, Precision precision, int64_t count, const MatrixSeries& a, const MatrixSeries& b,
                  const ProductSeries& c);

}  // namespace ds::kernels::cuda
