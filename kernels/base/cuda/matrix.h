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
  DType dtype = DType::f32;      // or the 16 bits of its product
  // Whether zeros follow its rows, or the columns of each, up to a multiple of kNarrowUnit. As it is stored.
  bool zero_rows = false, zero_cols = false;

  Matrix t() const { return {data, cols, rows, stride, !transposed, cache, dtype, zero_rows, zero_cols}; }
};

inline Matrix matrix(const In& view, WeightCache* cache = nullptr) {
  return {.data = view.data, .rows = view.rows, .cols = view.cols, .cache = cache, .dtype = view.dtype};
}

// Where a product goes: a dense matrix of f32, or of the factors' 16 bits.
struct Product {
  void* data;
  DType dtype = DType::f32;

  Product(float* values) : data(values) {}
  Product(const Out& view) : data(view.data), dtype(view.dtype) {}
};

// c = a b, and c += a b, with factors of that precision and sums in f32. In 16 bits, whatever is not yet of that type
// or not as tensor cores want it goes through a padded copy.
void set_product(CudaStream& stream, Precision precision, const Matrix& a, const Matrix& b, Product c);
void add_product(CudaStream& stream, Precision precision, const Matrix& a, const Matrix& b, Product c);

// c = a b + bias in one call, for a c of 16 bits and a bias of one row. Returns false, with c untouched, where cuBLAS
// has no kernel for that.
bool set_product_with_bias(CudaStream& stream, Precision precision, const Matrix& a, const Matrix& b,
                           const Matrix& bias, Product c);

// sums[j] += sum over i of x[i, j], for an x that is not transposed: the gradient of a bias.
void add_column_sums(CudaStream& stream, const Matrix& x, float* sums);

}  // namespace ds::kernels::cuda
