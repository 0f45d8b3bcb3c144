#pragma once

#include <array>
#include <memory>

#include "kernels/base/cuda/matrix.h"

namespace ds::kernels::cuda {

// Tensor cores want 16 bytes in a pointer, a stride and a product's depth.
constexpr int64_t kTensorCoreUnit = 8;

// A Matrix in bf16 or fp16, stored the same way round. Zeros pad both dimensions to kTensorCoreUnit.
struct NarrowMatrix {
  const void* data;
  int64_t stride;
  std::shared_ptr<const Buffer> copy;  // null if the matrix was narrow already
};

// Both factors of a product at that precision, in one launch. A value too large for fp16 becomes infinite.
std::array<NarrowMatrix, 2> narrow_factors(CudaStream& stream, Precision precision, const Matrix& a, const Matrix& b);

}  // namespace ds::kernels::cuda
