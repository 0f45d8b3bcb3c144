// A task for each sequence.
#include <vector>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/ctc/alignment.h"

namespace ds::kernels {

void run(CpuStream& stream, const CtcAlignment& a) {
  stream.parallel_for(a.layout.count(), [&](int64_t task) {
    ViterbiLattice lattice(a, a.targets.labels.data(), a.layout.longest_first()[task]);
    std::vector<double> scratch(lattice.scratch_doubles());
    lattice.scores = scratch.data();
    for (int32_t t = 0; t < lattice.frames; ++t) {
      for (int32_t state = 0; state < lattice.reachable(t); ++state) lattice.advance(t, state);
    }
    lattice.trace_back();
  });
}

}  // namespace ds::kernels
