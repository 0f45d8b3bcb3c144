// Rounding to 16 bits, with one thread to eight values. Bound by memory bandwidth.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/base/cuda/launch.cuh"
#include "kernels/base/cuda/narrow.h"

namespace ds::kernels::cuda {
namespace {

struct alignas(16) NarrowUnit {
  uint16_t values[kTensorCoreUnit];
};

struct Narrowing {
  const float* from;
  int64_t rows, cols, stride;  // as it is stored
  NarrowUnit* to;

  __host__ __device__ int64_t row_units() const { return ceil_div(cols, kTensorCoreUnit); }
  __host__ __device__ int64_t units() const { return ceil_div(rows, kTensorCoreUnit) * kTensorCoreUnit * row_units(); }

  __device__ void convert(int64_t index, bool to_bf16) const {
    const int64_t row = index / row_units(), first = index % row_units() * kTensorCoreUnit;
    NarrowUnit unit;
#pragma unroll
    for (int k = 0; k < kTensorCoreUnit; ++k) {
      const float value = row < rows && first + k < cols ? from[row * stride + first + k] : 0.0F;
      unit.values[k] = to_bf16 ? __nv_bfloat16_raw(__float2bfloat16_rn(value)).x : __half_raw(__float2half_rn(value)).x;
    }
    to[index] = unit;
  }
};

__global__ void narrow_both(Narrowing a, Narrowing b, bool to_bf16) {
  for (const int64_t i : grid_stride(a.units())) a.convert(i, to_bf16);
  for (const int64_t i : grid_stride(b.units())) b.convert(i, to_bf16);
}

void narrow_now(CudaStream& stream, Precision precision, const Narrowing& a, const Narrowing& b) {
  launch(stream, narrow_both, grid_for(std::max(a.units(), b.units())), a, b, precision == Precision::bf16);
}

// Returns the work that is still to be done, which is none for a matrix that is narrow or has a cache.
Narrowing prepare_narrowing(CudaStream& stream, Precision precision, const Matrix& matrix, NarrowMatrix& result) {
  if (matrix.dtype != DType::f32) {
    result = {matrix.data, matrix.stride};
    return {};
  }
  const Matrix stored = matrix.transposed ? matrix.t() : matrix;
  Narrowing work{static_cast<const float*>(stored.data), stored.rows, stored.cols, stored.stride};
  const auto copy = WeightCache::packed(stream, matrix.cache, precision, [&] {
    Buffer values = stream.allocate_array<NarrowUnit>(work.units());
    work.to = values.as<NarrowUnit>();
    if (matrix.cache != nullptr) narrow_now(stream, precision, work, {});
    return values;
  });
  result = {copy->data(), work.row_units() * kTensorCoreUnit, copy};
  return matrix.cache != nullptr ? Narrowing{} : work;
}

}  // namespace

std::array<NarrowMatrix, 2> narrow_factors(CudaStream& stream, Precision precision, const Matrix& a, const Matrix& b) {
  std::array<NarrowMatrix, 2> factors;
  const Narrowing left = prepare_narrowing(stream, precision, a, factors[0]);
  narrow_now(stream, precision, left, prepare_narrowing(stream, precision, b, factors[1]));
  return factors;
}

}  // namespace ds::kernels::cuda
