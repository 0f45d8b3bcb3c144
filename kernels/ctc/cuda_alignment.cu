// A block for each sequence, whose threads share the states of a frame. Bound by the latency of a frame.
#include <vector>

#include "kernels/base/cuda/launch.cuh"
#include "kernels/ctc/alignment.h"

namespace ds::kernels {
namespace {

using namespace cuda;

__global__ void find_likeliest_paths(const ViterbiLattice* __restrict__ lattices) {
  const ViterbiLattice lattice = lattices[blockIdx.x];
  for (int32_t t = 0; t < lattice.frames; ++t) {
    for (const int state : block_stride(lattice.reachable(t))) lattice.advance(t, state);
    __syncthreads();
  }
  if (threadIdx.x == 0) lattice.trace_back();
}

}  // namespace

void run(CudaStream& stream, const CtcAlignment& a) {
  const Table labels = stream.table(a.targets.labels);
  std::vector<ViterbiLattice> lattices;
  std::vector<Buffer> scratch;
  lattices.reserve(a.layout.count());
  for (const int32_t sequence : a.layout.longest_first()) {
    ViterbiLattice& lattice = lattices.emplace_back(a, labels.as<int32_t>(), sequence);
    lattice.scores = scratch.emplace_back(stream.allocate_array<double>(lattice.scratch_doubles())).as<double>();
  }
  const Buffer on_device = stream.upload_array<ViterbiLattice>(lattices);
  launch(stream, find_likeliest_paths, block_per_row(a.layout.count(), 2 * a.targets.layout.longest() + 1),
         on_device.as<const ViterbiLattice>());
}

}  // namespace ds::kernels
