// The copies that bring a 16-bit product's operands into the form that tensor cores want, and its result out of it.
#pragma once

#include <array>
#include <memory>

#include "kernels/base/cuda/matrix.h"

namespace ds::kernels::cuda {

// A Matrix in bf16 or fp16, stored the same way round. Its pointer and its stride are multiples of 16 bytes.
struct NarrowMatrix {
  const void* data;
  int64_t stride;
  std::shared_ptr<const Buffer> copy;  // null if the matrix was like that already
};

// A matrix that a product will read as if zeros made it [rows, cols].
struct Padded {
  const Matrix& matrix;
  int64_t rows, cols;
};

// Both factors of a product in that type, in at most one launch. A value too large for fp16 becomes infinite.
std::array<NarrowMatrix, 2> narrow_factors(CudaStream& stream, Precision precision, const Padded& a, const Padded& b);

// Sets c to the first rows and columns of `padded`, or adds them.
void take_product(CudaStream& stream, const float* padded, int64_t stride, int64_t rows, int64_t cols, bool add,
                  Product c);

}  // namespace ds::kernels::cuda
