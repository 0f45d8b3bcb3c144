// Products and sums of row-major f32 matrices in device memory.
#pragma once

#include <cstdint>

#include "kernels/base/cuda/stream.h"
#include "kernels/base/view.h"

namespace ds::kernels::cuda {

struct Matrix {
  const float* data;
  int64_t rows, cols;
  int64_t stride = cols;    // between rows as they are stored
  bool transposed = false;  // whether it is stored [cols, rows]

  Matrix t() const { return {data, cols, rows, stride, !transposed}; }
};

inline Matrix matrix(const In& view) { return {view.as<float>(), view.rows, view.cols}; }

// c = a b, and c += a b, with factors of the stream's precision and sums in f32. c is dense.
void set_product(CudaStream& stream, const Matrix& a, const Matrix& b, float* c);
void add_product(CudaStream& stream, const Matrix& a, const Matrix& b, float* c);

// sums[j] += sum over i of x[i, j], for an x that is not transposed: the gradient of a bias.
void add_column_sums(CudaStream& stream, const Matrix& x, float* sums);

}  // namespace ds::kernels::cuda
