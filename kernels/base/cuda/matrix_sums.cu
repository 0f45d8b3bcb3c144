#include "kernels/base/cuda/column_sums.cuh"
#include "kernels/base/cuda/matrix.h"
#include "kernels/base/cuda/rows.cuh"

namespace ds::kernels::cuda {
namespace {

struct Elements {
  FloatsIn x;
  int64_t stride;

  __device__ void operator()(int64_t row, int64_t column, double* sum) const { *sum += x.get(row * stride + column); }
};

struct AddInto {
  float* sums;

  __device__ void operator()(int64_t column, const double* sum) const { sums[column] += static_cast<float>(*sum); }
};

// The terms and the store of sum_columns(), whose rows are the slabs.
struct OverSlabs {
  SlabTotals of;

  __device__ void operator()(int64_t slab, int64_t column, double* sums) const {
#pragma unroll
    for (int k = 0; k < SlabTotals::kMost; ++k) {
      if (of.totals[k] != nullptr) sums[k] += of.of_slabs[(slab * SlabTotals::kMost + k) * of.cols + column];
    }
  }
  __device__ void operator()(int64_t column, const double* sums) const {
#pragma unroll
    for (int k = 0; k < SlabTotals::kMost; ++k) {
      if (of.totals[k] != nullptr) of.totals[k][column] += static_cast<float>(sums[k]);
    }
  }
};

__global__ void sum_narrow_columns(int64_t rows, int64_t stride, FloatsIn x, SlabTotals totals) {
  const int64_t column = own_column<kNarrowUnit>();
  Pack<kNarrowUnit> sums{};
  for (const int64_t row : row_stride(column < totals.cols ? rows : 0))
    sums = sums + x.load<kNarrowUnit>(row * stride + column);
  totals.add<0>(column, sums);
}

}  // namespace

void sum_over_slabs(CudaStream& stream, const Grid& grid, SlabTotals sums,
                    const std::function<void(const SlabTotals&)>& launch) {
  if (grid.blocks.y == 1 || sums.totals == decltype(sums.totals){}) return launch(sums);
  const Buffer of_slabs = stream.allocate_array<float>(sums.cols * SlabTotals::kMost * grid.blocks.y);
  sums.of_slabs = of_slabs.as<float>();
  launch(sums);
  sum_columns<SlabTotals::kMost>(stream, grid.blocks.y, sums.cols, OverSlabs{sums}, OverSlabs{sums});
}

void add_column_sums(CudaStream& stream, const Matrix& x, float* sums) {
  const FloatsIn values(x.data, x.dtype);
  if (!is_narrow(x.dtype) || pack_width(x.cols, In{x.data, x.dtype, x.rows, x.stride}) == 1)
    return sum_columns<1>(stream, x.rows, x.cols, Elements{values, x.stride}, AddInto{sums});
  const Grid grid = over_rows(x.rows, x.cols, kNarrowUnit, Summing::yes);
  sum_over_slabs(stream, grid, {{sums}, x.cols}, [&](const SlabTotals& totals) {
    launch(stream, sum_narrow_columns, grid, x.rows, x.stride, values, totals);
  });
}

}  // namespace ds::kernels::cuda
