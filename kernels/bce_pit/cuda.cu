// BCE-PIT. A block takes a sequence: its warps sum the costs of the pairs, and one thread then solves the assignment,
// so the host never waits. The work is tiny beside the network's, and bound by the launch.
#include "kernels/base/cuda/reduce.cuh"
#include "kernels/bce_pit/bce_pit.h"

namespace ds::kernels {
namespace {

using namespace cuda;

struct PairingProblem {
  const int32_t *offsets, *masks, *speakers;
  const float* logits;
  int width, delay;
};

// Owns what a PairingProblem points to.
class Uploaded {
 public:
  Uploaded(CudaStream& stream, const Layout& layout, const PitTargets& targets)
      : offsets_(stream.table(layout.offsets())),
        masks_(stream.table(targets.masks)),
        speakers_(stream.table(targets.speakers)),
        delay_(targets.delay) {}

  PairingProblem with(const In& logits) const {
    return {offsets_.as<int32_t>(), masks_.as<int32_t>(),          speakers_.as<int32_t>(),
            logits.as<float>(),     static_cast<int>(logits.cols), delay_};
  }

 private:
  Table offsets_, masks_, speakers_;
  int delay_;
};

__global__ __launch_bounds__(kBlock) void best_pairing(PairingProblem p, float* losses, int32_t* pairing) {
  __shared__ double costs[kMostPitSpeakers * kMostPitSpeakers];
  const int first = p.offsets[blockIdx.x], frames = p.offsets[blockIdx.x + 1] - first, n = p.speakers[blockIdx.x];
  for (int pair = static_cast<int>(threadIdx.x) / kWarp; pair < n * n; pair += static_cast<int>(blockDim.x) / kWarp) {
    double cost = 0;
    for (const int t : lane_stride(frames - p.delay)) {
      const float z = p.logits[(int64_t{first} + t + p.delay) * p.width + pair / n];
      cost += cost_of_doubt(z) + cost_of_error(z, talks(p.masks[first + t], pair % n));
    }
    cost = warp_sum(cost);
    if (lane() == 0) costs[pair] = cost;
  }
  __syncthreads();
  if (threadIdx.x == 0)
    losses[blockIdx.x] = pair_speakers({costs, n}, p.width, pairing + int64_t{blockIdx.x} * p.width);
}

__global__ void paired_gradient(PairingProblem p, const int32_t* __restrict__ pairing,
                                const float* __restrict__ dlosses, float* dlogits) {
  const int first = p.offsets[blockIdx.x], frames = p.offsets[blockIdx.x + 1] - first, n = p.speakers[blockIdx.x];
  for (const int t : block_stride(frames)) {
    for (int i = 0; i < p.width; ++i) {
      const int64_t place = (int64_t{first} + t) * p.width + i;
      float slope = 0;
      if (t >= p.delay && i < n) {
        const bool label = talks(p.masks[first + t - p.delay], pairing[int64_t{blockIdx.x} * p.width + i]);
        slope = dlosses[blockIdx.x] / static_cast<float>(n) * bce_slope(p.logits[place], label);
      }
      dlogits[place] = slope;
    }
  }
}

}  // namespace

void run(CudaStream& stream, const BcePitForward& a) {
  const Uploaded targets(stream, a.layout, a.targets);
  launch(stream, best_pairing, block_per_row(a.layout.count(), a.logits.cols * a.logits.cols * kWarp),
         targets.with(a.logits), a.losses.as<float>(), a.pairing.as<int32_t>());
}

void run(CudaStream& stream, const BcePitBackward& a) {
  const Uploaded targets(stream, a.layout, a.targets);
  launch(stream, paired_gradient, block_per_row(a.layout.count(), a.layout.longest()), targets.with(a.logits),
         a.pairing.as<int32_t>(), a.dlosses.as<float>(), a.dlogits.as<float>());
}

}  // namespace ds::kernels
