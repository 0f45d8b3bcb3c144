// Rounding to 16 bits, with one thread to eight values. Bound by memory bandwidth.
#include "kernels/base/cuda/narrow.h"
#include "kernels/base/cuda/rows.cuh"

namespace ds::kernels::cuda {
namespace {

// Zeros pad both dimensions of the copy to whole units.
struct Narrowing {
  FloatsIn from;
  int64_t rows, cols, stride;  // as it is stored
  FloatsOut to;

  __host__ __device__ int64_t row_units() const { return ceil_div(cols, kNarrowUnit); }
  __host__ __device__ int64_t units() const { return in_narrow_units(rows) * row_units(); }

  __device__ void convert(int64_t index) const {
    const int64_t row = index / row_units(), first = index % row_units() * kNarrowUnit;
    to.store(index * kNarrowUnit, pack_of<kNarrowUnit>([&](int k) {
               return row < rows && first + k < cols ? from.get(row * stride + first + k) : 0.0F;
             }));
  }
};

__global__ void narrow_both(Narrowing a, Narrowing b) {
  for (const int64_t i : grid_stride(a.units())) a.convert(i);
  for (const int64_t i : grid_stride(b.units())) b.convert(i);
}

__global__ void drop_padding(int64_t rows, int64_t cols, int64_t stride, bool add, const float* __restrict__ padded,
                             FloatsOut c) {
  const int64_t column = own_column<1>();
  for (const int64_t row : row_stride(column < cols ? rows : 0)) {
    const int64_t i = row * cols + column;
    c.set(i, padded[row * stride + column] + (add ? c.get(i) : 0.0F));
  }
}

void narrow_now(CudaStream& stream, const Narrowing& a, const Narrowing& b) {
  launch(stream, narrow_both, grid_for(std::max(a.units(), b.units())), a, b);
}

bool is_ready(const Padded& wanted) {
  const Matrix& m = wanted.matrix;
  const bool has_rows = wanted.rows == m.rows || (m.transposed ? m.zero_cols : m.zero_rows);
  const bool has_cols = wanted.cols == m.cols || (m.transposed ? m.zero_rows : m.zero_cols);
  return is_narrow(m.dtype) && has_rows && has_cols && m.stride % kNarrowUnit == 0 &&
         reinterpret_cast<uintptr_t>(m.data) % 16 == 0;
}

// Returns the work that is still to be done, which is none for a matrix that is ready or has a cache.
Narrowing prepare_narrowing(CudaStream& stream, Precision precision, const Padded& wanted, NarrowMatrix& result) {
  const Matrix& matrix = wanted.matrix;
  if (is_ready(wanted)) {
    result = {matrix.data, matrix.stride};
    return {};
  }
  const Matrix stored = matrix.transposed ? matrix.t() : matrix;
  Narrowing work{{stored.data, stored.dtype}, stored.rows, stored.cols, stored.stride};
  const auto copy = WeightCache::packed(stream, matrix.cache, precision, [&] {
    Buffer values = stream.allocate_array<uint4>(work.units());
    work.to = {values.data(), weight_type(precision)};
    if (matrix.cache != nullptr) narrow_now(stream, work, {});
    return values;
  });
  result = {copy->data(), in_narrow_units(stored.cols), copy};
  return matrix.cache != nullptr ? Narrowing{} : work;
}

}  // namespace

std::array<NarrowMatrix, 2> narrow_factors(CudaStream& stream, Precision precision, const Padded& a, const Padded& b) {
  std::array<NarrowMatrix, 2> factors;
  const Narrowing left = prepare_narrowing(stream, precision, a, factors[0]);
  narrow_now(stream, left, prepare_narrowing(stream, precision, b, factors[1]));
  return factors;
}

void take_product(CudaStream& stream, const float* padded, int64_t stride, int64_t rows, int64_t cols, bool add,
                  Product c) {
  launch(stream, drop_padding, over_rows(rows, cols, 1), rows, cols, stride, add, padded, {c.data, c.dtype});
}

}  // namespace ds::kernels::cuda
