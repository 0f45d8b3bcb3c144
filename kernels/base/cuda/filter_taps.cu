#include "kernels/base/cuda/column_sums.cuh"
#include "kernels/base/cuda/filter_taps.cuh"

namespace ds::kernels::cuda {
namespace {

__global__ void put_taps_first(int64_t channels, int64_t taps, const float* __restrict__ weight, float* by_tap) {
  const int64_t channel = own_column<1>();
  for (const int64_t tap : row_stride(channel < channels ? taps : 0))
    by_tap[tap * channels + channel] = weight[channel * taps + tap];
}

// The terms and the store of sum_columns(), whose rows are the slabs.
struct OverTapSlabs {
  TapSums of;
  float *dweight, *dbias;

  __device__ void operator()(int64_t slab, int64_t column, double* sum) const {
    *sum += of.of_slabs[slab * (of.taps + 1) * of.channels + column];
  }
  __device__ void operator()(int64_t column, const double* sum) const {
    const int32_t tap = static_cast<int32_t>(column) / of.channels, c = static_cast<int32_t>(column) % of.channels;
    if (tap < of.taps) {
      dweight[c * of.taps + tap] += static_cast<float>(*sum);
    } else if (dbias != nullptr) {
      dbias[c] += static_cast<float>(*sum);
    }
  }
};

}  // namespace

Buffer taps_first(CudaStream& stream, const In& weight) {
  Buffer by_tap = stream.allocate_array<float>(weight.size());
  launch(stream, put_taps_first, over_rows(weight.cols, weight.rows, 1), weight.rows, weight.cols, weight.as<float>(),
         by_tap.as<float>());
  return by_tap;
}

void sum_tap_gradients(CudaStream& stream, const Grid& grid, const InOut& dweight, const InOut& dbias,
                       const std::function<void(const TapSums&)>& launch) {
  if (grid.blocks.x == 0) return;
  const int64_t slabs = int64_t{grid.blocks.y} * grid.blocks.z, columns = dweight.size() + dweight.rows;
  const Buffer of_slabs = stream.allocate_array<float>(slabs * columns);
  const TapSums sums{of_slabs.as<float>(), static_cast<int32_t>(dweight.cols), static_cast<int32_t>(dweight.rows)};
  launch(sums);
  const OverTapSlabs over{sums, dweight.as<float>(), dbias.as<float>()};
  sum_columns<1>(stream, slabs, columns, over, over);
}

}  // namespace ds::kernels::cuda
