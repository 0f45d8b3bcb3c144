#include "kernels/base/cuda/ptx.h"
#include "tests/cuda_sim/planted/kernels.h"

#include "kernels/base/cuda/launch_hook.h"

namespace ds::sim::planted {
namespace {

constexpr unsigned kAllLanes = 0xFFFFFFFFU;

__device__ int own() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }
__device__ int mirror() { return kCount - 1 - own(); }

// The first threads fetch four values each.
__device__ void start_fetching(const float* x, float* tile) {
  if (own() < kCount / 4) kernels::cuda::copy_async(tile + 4 * own(), x + 4 * own(), true);
}

enum class MatrixBug { none, swapped_half, misaligned_row, global_row, absent_lane, two_places };

// x is a matrix of 8 x 8. The first warp's product reverses its columns, and the store its rows.
__device__ void reverse_by_product(MatrixBug bug, const float* x, float* y) {
  using namespace kernels::cuda;
  const auto bf16 = [](float value) { return static_cast<uint32_t>(__float_as_int(value)) >> 16; };
  auto* tile = dynamic_shared<uint16_t>() + (bug == MatrixBug::misaligned_row ? 4 : 0);
  tile[own()] = static_cast<uint16_t>(bf16(x[own()]));
  __syncthreads();
  if (own() >= warpSize) return;
  uint32_t a[1][4];
  load_matrices<false>(a, bug == MatrixBug::global_row ? reinterpret_cast<const uint16_t*>(x) : tile + own() % 8 * 8,
                       0);
  const int g = own() / 4, t = own() % 4;
  const uint32_t low = bf16(2 * t == 7 - g ? 1 : 0), high = bf16(2 * t + 1 == 7 - g ? 1 : 0);
  const uint32_t b[1][4] = {{bug == MatrixBug::swapped_half ? high | low << 16 : low | high << 16}};
  float sums[2][4] = {};
  if (bug == MatrixBug::absent_lane && own() == 8) return;
  if (bug == MatrixBug::two_places && own() < 16) {  // NOLINT(bugprone-branch-clone): that is the bug
    multiply_add<DType::bf16>(sums, a[0], b);
  } else {
    multiply_add<DType::bf16>(sums, a[0], b);
  }
  for (int r = 0; r < 2; ++r) y[(7 - g) * 8 + 2 * t + r] = sums[0][r];
}

}  // namespace

Build build() {
#if defined(__SANITIZE_THREAD__)
  return Build::checked;
#elif defined(__SANITIZE_ADDRESS__)
  return Build::asan;
#else
  return Build::plain;
#endif
}

__global__ void barrier_before_reading(bool planted, const float* x, float* y) {
  __shared__ float tile[kCount];
  tile[own()] = x[own()];
  if (!planted) __syncthreads();
  y[own()] = tile[mirror()];
}

__global__ void barrier_before_overwriting(bool planted, const float* x, float* y) {
  __shared__ float tile[kCount];
  tile[own()] = x[own()];
  __syncthreads();
  const float value = tile[mirror()];
  if (!planted) __syncthreads();
  tile[own()] = value;
  __syncthreads();
  y[own()] = tile[own()];
}

// A shuffle makes the lanes meet, but does not order their memory.
__global__ void barrier_between_lanes(bool planted, const float* x, float* y) {
  __shared__ float tile[kCount];
  tile[own() ^ 1] = x[mirror() ^ 1];
  planted ? void(__shfl_sync(kAllLanes, 0, 0)) : __syncwarp();
  y[own()] = tile[own()];
}

__global__ void barriers_in_branches(bool planted, const float* x, float* y) {
  if (planted && own() < warpSize) {  // NOLINT(bugprone-branch-clone): that is the bug
    __syncthreads();
  } else {
    __syncthreads();
  }
  y[own()] = x[mirror()];
}

__global__ void barrier_in_a_branch(bool planted, const float* x, float* y) {
  if (!planted || own() < warpSize) __syncthreads();
  y[own()] = x[mirror()];
}

__global__ void lane_leaves_early(bool planted, const float* x, float* y) {
  if (planted && own() == 40) return;
  y[own()] = __shfl_xor_sync(kAllLanes, x[own() ^ warpSize], warpSize - 1);
}

__global__ void shuffle_from_outside_the_mask(bool planted, const float* x, float* y) {
  const unsigned own_half = own() % warpSize < 16 ? 0x0000FFFFU : 0xFFFF0000U;
  y[own()] = __shfl_xor_sync(planted ? own_half : kAllLanes, x[own() ^ warpSize], warpSize - 1);
}

__global__ void write_past_the_end(bool planted, const float* x, float* y) {
  y[own() + (planted ? 1 : 0)] = x[mirror()];
}

__global__ void write_before_the_start(bool planted, const float* x, float* y) {
  y[own() - (planted ? 1 : 0)] = x[mirror()];
}

__global__ void write_far_past_the_end(bool planted, const float* x, float* y) {
  y[own() + (planted ? 1000 : 0)] = x[mirror()];
}

// In these two, fmaxf would drop the NaN of a red zone and leave the result right.
__global__ void read_past_the_end(bool planted, const float* x, float* y) {
  y[own()] = fmaxf(x[mirror()], -x[own() + (planted ? 1 : 0)]);
}

__global__ void read_before_the_start(bool planted, const float* x, float* y) {
  y[own()] = fmaxf(x[mirror()], -x[own() - (planted ? 1 : 0)]);
}

__global__ void dynamic_shared_overrun(bool planted, const float* x, float* y) {
  float* tile = kernels::cuda::dynamic_shared<float>() + (planted ? 1 : 0);
  tile[own()] = x[own()];
  __syncthreads();
  y[own()] = tile[mirror()];
}

__global__ void static_shared_overrun(bool planted, const float* x, float* y) {
  __shared__ float tile[kCount];
  const int shift = planted ? 1 : 0;
  tile[own() + shift] = x[own()];
  __syncthreads();
  y[own()] = tile[mirror() + shift];
}

__global__ void unwritten_shared(bool planted, const float* x, float* y) {
  __shared__ float sums[kCount];
  if (!planted) sums[own()] = 0;
  sums[own()] += x[own()];
  __syncthreads();
  y[own()] = sums[mirror()];
}

__global__ void misaligned_double(bool planted, const float* x, float* y) {
  const double pair = *reinterpret_cast<const double*>(x + (planted ? 1 : 2));
  y[own()] = pair > 0 ? x[mirror()] : 0;
}

__global__ void misaligned_float4(bool planted, const float* x, float* y) {
  const float4 four = *reinterpret_cast<const float4*>(x + (planted ? 2 : 4));
  y[own()] = four.x + four.w > 0 ? x[mirror()] : 0;
}

// The second store is harmless in any order, which only the checker can know to distrust.
__global__ void blocks_share_an_output(bool planted, const float* x, float* y) {
  y[own()] = x[mirror()];
  if (planted) y[mirror()] = x[own()];
}

__global__ void shared_memory_of_an_earlier_block(bool planted, const float* x, float* y) {
  __shared__ float tile[kCount];
  if (!planted || blockIdx.x % 2 == 0) {
    for (int i = 0; i < kCount; ++i) tile[i] = x[i];
  }
  y[own()] = tile[mirror()];
}

__global__ void missing_atomic(bool planted, const float* x, float* y) {
  __shared__ float sum;
  if (own() == 0) sum = 0;
  __syncthreads();
  planted ? void(sum += x[own()]) : void(atomicAdd(&sum, x[own()]));
  __syncthreads();
  y[own()] = sum;
}

// The tile holds the right values already, so only the copy's poison shows the bug.
__global__ void read_before_the_wait(bool planted, const float* x, float* y) {
  float* tile = kernels::cuda::dynamic_shared<float>();
  tile[own()] = x[own()];
  __syncthreads();
  start_fetching(x, tile);
  kernels::cuda::commit_copies();
  if (!planted) kernels::cuda::wait_for_copies();
  __syncthreads();
  y[own()] = tile[mirror()];
  kernels::cuda::wait_for_copies();
}

__global__ void wait_without_a_barrier(bool planted, const float* x, float* y) {
  float* tile = kernels::cuda::dynamic_shared<float>();
  start_fetching(x, tile);
  kernels::cuda::commit_copies();
  __syncthreads();
  kernels::cuda::wait_for_copies();
  if (!planted) __syncthreads();
  y[own()] = tile[mirror()];
}

__global__ void wait_without_a_commit(bool planted, const float* x, float* y) {
  float* tile = kernels::cuda::dynamic_shared<float>();
  start_fetching(x, tile);
  if (!planted) kernels::cuda::commit_copies();
  kernels::cuda::wait_for_copies();
  __syncthreads();
  y[own()] = tile[mirror()];
}

__global__ void misaligned_copy(bool planted, const float* x, float* y) {
  float* tile = kernels::cuda::dynamic_shared<float>();
  start_fetching(x + (planted ? 2 : 0), tile);
  kernels::cuda::commit_copies();
  kernels::cuda::wait_for_copies();
  __syncthreads();
  y[own()] = tile[mirror()];
}

__global__ void swapped_half(bool planted, const float* x, float* y) {
  reverse_by_product(planted ? MatrixBug::swapped_half : MatrixBug::none, x, y);
}

__global__ void misaligned_row(bool planted, const float* x, float* y) {
  reverse_by_product(planted ? MatrixBug::misaligned_row : MatrixBug::none, x, y);
}

__global__ void row_in_global_memory(bool planted, const float* x, float* y) {
  reverse_by_product(planted ? MatrixBug::global_row : MatrixBug::none, x, y);
}

__global__ void lane_misses_a_product(bool planted, const float* x, float* y) {
  reverse_by_product(planted ? MatrixBug::absent_lane : MatrixBug::none, x, y);
}

__global__ void products_in_branches(bool planted, const float* x, float* y) {
  reverse_by_product(planted ? MatrixBug::two_places : MatrixBug::none, x, y);
}

__global__ void copy(const float* x, float* y) { y[own()] = x[own()]; }

__global__ void copy_through_struct(Pointers pointers) { pointers.y[own()] = pointers.x[own()]; }

__global__ void warp_calls(float* y) {
  const auto value = static_cast<float>(own());
  float* row = y + own() * kWarpResults;
  row[0] = __shfl_sync(kAllLanes, value, 3, 8);
  row[1] = __shfl_up_sync(kAllLanes, value, 2, 16);
  row[2] = __shfl_down_sync(kAllLanes, value, 5);
  row[3] = __shfl_xor_sync(kAllLanes, value, 8, 8);
  row[4] = static_cast<float>(__ballot_sync(kAllLanes, own() < 3 || own() == 36));
  row[5] = static_cast<float>(__all_sync(kAllLanes, own() != 36));
  row[6] = static_cast<float>(__syncthreads_count(own() % 3 == 0));
}

__global__ void count_threads(float* y) {
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  atomicAdd(&y[((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x], 1);
}

}  // namespace ds::sim::planted
