// Each thread runs several independent chains. Bound by arithmetic.
#include "kernels/base/cuda/launch.cuh"
#include "kernels/peak/peak.h"

namespace ds::kernels {
namespace {

using namespace cuda;

constexpr int kThreadChains = 8;

__global__ void multiply_add_rounds(int64_t threads, int32_t rounds, float factor, float term, float* x) {
  for (const int64_t i : grid_stride(threads)) {
    float chains[kThreadChains];
    for (int c = 0; c < kThreadChains; ++c) chains[c] = x[c * threads + i];
#pragma unroll 16
    for (int32_t round = 0; round < rounds; ++round) {
      for (float& chain : chains) chain = fmaf(chain, factor, term);
    }
    for (int c = 0; c < kThreadChains; ++c) x[c * threads + i] = chains[c];
  }
}

}  // namespace

void run(CudaStream& stream, const MultiplyAddRounds& a) {
  const int64_t threads = a.x.size() / kThreadChains;
  launch(stream, multiply_add_rounds, grid_for(threads), threads, a.rounds, a.factor, a.term, a.x.as<float>());
}

}  // namespace ds::kernels
