// Products and sums of row-major f32 matrices in device memory.
#pragma once

#include <cstdint>

#include "kernels/base/cuda/stream.h"
#include "kernels/base/view.h"
#include "kernels/base/weight_cache.h"

namespace ds::kernels::cuda {

struct Matrix {
  const float* data;
  int64_t rows, cols;
  int64_t stride = cols;         // between rows as they are stored
  bool transposed = false;       // whether it is stored [cols, rows]
  WeightCache* cache = nullptr;  // optional: it keeps the 16-bit copy of a weight

  Matrix t() const { return {data, cols, rows, stride, !transposed, cache}; }
};

inline Matrix matrix(const In& view, WeightCache* cache = nullptr) {
  return {.data = view.as<float>(), .rows = view.rows, .cols = view.cols, .cache = cache};
}

// c = a b, and c += a b, with factors of the stream's precision and sums in f32. c is dense.
void set_product(CudaStream& stream, const Matrix& a, const Matrix& b, float* c);
void add_product(CudaStream& stream, const Matrix& a, const Matrix& b, float* c);

// sums[j] += sum over i of x[i, j], for an x that is not transposed: the gradient of a bias.
void add_column_sums(CudaStream& stream, const Matrix& x, float* sums);

}  // namespace ds::kernels::cuda
