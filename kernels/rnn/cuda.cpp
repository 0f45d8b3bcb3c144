// Chooses how to run a recurrent layer. The choice depends on sizes alone, never on a timing, so that runs repeat.
#include "kernels/rnn/cuda_methods.h"

namespace ds::kernels {
namespace {

using namespace cuda;

// cuDNN launches several kernels for each step, which takes longer than a small step's arithmetic, but its products are
// faster on a large step.
bool suits_steps(const RnnShape& shape, const Layout& layout) {
  constexpr double kMostMultiplyAdds = 500e6;  // in an average step; on an H100 the two are level at twice this
  const double per_frame = 1.0 * shape.directions * shape.gates() * shape.hidden * shape.hidden;
  return shape.hidden % 4 == 0 && per_frame * layout.total() <= kMostMultiplyAdds * layout.longest();
}

}  // namespace

void run(CudaStream& stream, const RnnForward& a) {
  if (a.layout.total() == 0) return stream.zero(a.y.data, a.y.size() * sizeof(float));  // a final state has rows
  suits_steps(a.shape, a.layout) ? rnn_by_steps(stream, a) : rnn_by_cudnn(stream, a);
}

void run(CudaStream& stream, const RnnBackward& a) {
  if (a.layout.total() == 0) return;
  suits_steps(a.shape, a.layout) ? rnn_by_steps(stream, a) : rnn_by_cudnn(stream, a);
}

}  // namespace ds::kernels
