// Attractor scores. A sequence has a handful of attractors, so all three kernels are bound by one pass over x or dx.
#include <vector>

#include "kernels/attractor_scores/attractor_scores.h"
#include "kernels/base/cuda/reduce.cuh"

namespace ds::kernels {
namespace {

using namespace cuda;

constexpr int kWarps = kBlock / kWarp;

struct ScoreProblem {
  const float *x, *attractors;
  int width, count;

  __device__ int64_t attractor(int64_t sequence, int k) const { return (sequence * count + k) * width; }
};

__global__ void scores(int64_t frames, ScoreProblem p, const int32_t* __restrict__ sequence_of, float* y) {
  for (const int64_t t : warp_stride(frames)) {
    for (int k = 0; k < p.count; ++k) {
      const float* attractor = p.attractors + p.attractor(sequence_of[t], k);
      float sum = 0;
      for (const int j : lane_stride(p.width)) sum += p.x[t * p.width + j] * attractor[j];
      sum = warp_sum(sum);
      if (lane() == 0) y[t * p.count + k] = sum;
    }
  }
}

__global__ void frame_gradient(int64_t size, ScoreProblem p, const int32_t* __restrict__ sequence_of,
                               const float* __restrict__ dy, float* dx) {
  for (const int64_t i : grid_stride(size)) {
    const int64_t t = i / p.width;
    float sum = 0;
    for (int k = 0; k < p.count; ++k)
      sum += dy[t * p.count + k] * p.attractors[p.attractor(sequence_of[t], k) + i % p.width];
    dx[i] = sum;
  }
}

// A block takes sequence x, attractor y and a warp's width z of the columns. Its warps share out the frames.
__global__ __launch_bounds__(kBlock) void attractor_gradient(ScoreProblem p, const int32_t* __restrict__ offsets,
                                                             const float* __restrict__ dy, float* dattractors) {
  __shared__ float of_warp[kWarps][kWarp];
  const int warp = static_cast<int>(threadIdx.x) / kWarp, k = static_cast<int>(blockIdx.y);
  const int j = static_cast<int>(blockIdx.z) * kWarp + lane();
  float sum = 0;
  for (int64_t t = offsets[blockIdx.x] + warp; j < p.width && t < offsets[blockIdx.x + 1]; t += kWarps)
    sum += dy[t * p.count + k] * p.x[t * p.width + j];
  of_warp[warp][lane()] = sum;
  __syncthreads();
  if (warp != 0 || j >= p.width) return;
  for (int other = 1; other < kWarps; ++other) sum += of_warp[other][lane()];
  dattractors[p.attractor(blockIdx.x, k) + j] = sum;
}

ScoreProblem problem_of(const In& x, const In& attractors) {
  return {x.as<float>(), attractors.as<float>(), static_cast<int>(x.cols), static_cast<int>(attractors.cols / x.cols)};
}

Table upload_owners(CudaStream& stream, const Layout& layout) {
  std::vector<int32_t> owners;
  for (int32_t s = 0; s < layout.count(); ++s) owners.insert(owners.end(), layout.length(s), s);
  return stream.table<int32_t>(owners);
}

}  // namespace

void run(CudaStream& stream, const AttractorScoresForward& a) {
  const Table sequence_of = upload_owners(stream, a.layout);
  launch(stream, scores, warp_per_row(a.x.rows), a.x.rows, problem_of(a.x, a.attractors), sequence_of.as<int32_t>(),
         a.y.as<float>());
}

void run(CudaStream& stream, const AttractorScoresBackward& a) {
  const ScoreProblem p = problem_of(a.x, a.attractors);
  const Table sequence_of = upload_owners(stream, a.layout), offsets = stream.table(a.layout.offsets());
  launch(stream, frame_gradient, grid_for(a.x.size()), a.x.size(), p, sequence_of.as<int32_t>(), a.dy.as<float>(),
         a.dx.as<float>());
  const Grid grid{.blocks = dim3(a.layout.count(), p.count, static_cast<unsigned>(ceil_div(p.width, kWarp)))};
  launch(stream, attractor_gradient, grid, p, offsets.as<int32_t>(), a.dy.as<float>(), a.dattractors.as<float>());
}

}  // namespace ds::kernels
