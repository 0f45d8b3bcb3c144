// Products and sums of row-major matrices in device memory.
#pragma once

#include <cstdint>

#include "kernels/base/cuda/stream.h"
#include "kernels/base/view.h"
#include "kernels/base/weight_cache.h"

namespace ds::kernels::cuda {

struct Matrix {
  const void* data;
  int64_t rows, cols;
  int64_t stride = cols;         // between rows as they are stored
  bool transposed = false;       // whether it is stored [cols, rows]
  WeightCache* cache = nullptr;  // optional: it keeps the 16-bit copy of a weight
  DType dtype = DType::f32;      // a weight may have the 16 bits of its product already

  Matrix t() const { return {data, cols, rows, stride, !transposed, cache, dtype}; }
};

inline Matrix matrix(const In& view, WeightCache* cache = nullptr) {
  return {.data = view.data, .rows = view.rows, .cols = view.cols, .cache = cache, .dtype = view.dtype};
}

// c = a b, and c += a b, with factors of that precision and sums in f32. c is dense.
void set_product(CudaStream& stream, Precision precision, const Matrix& a, const Matrix& b, float* c);
void add_product(CudaStream& stream, Precision precision, const Matrix& a, const Matrix& b, float* c);

// sums[j] += sum over i of x[i, j], for an f32 x that is not transposed: the gradient of a bias.
void add_column_sums(CudaStream& stream, const Matrix& x, float* sums);

}  // namespace ds::kernels::cuda
