// Chooses how to run a recurrent layer. The choice depends on the stream's setting and on sizes, never on a timing, so
// that runs repeat.
#include "common/error.h"
#include "kernels/rnn/cuda_cudnn_plan.h"
#include "kernels/rnn/cuda_methods.h"

namespace ds::kernels {
namespace {

using namespace cuda;

// cuDNN launches several kernels for each step, which takes longer than a small step's arithmetic, but its products are
// faster on a large step.
bool suits_steps(const RnnShape& shape, const Layout& layout) {
  constexpr double kMostMultiplyAdds = 500e6;  // in an average step; in fp32 on an H100 the two are level at twice this
  const double per_frame = 1.0 * shape.directions * shape.gates() * shape.hidden * shape.hidden;
  return per_frame * layout.total() <= kMostMultiplyAdds * layout.longest() || !why_not_cudnn(shape, layout).empty();
}

bool runs_by_steps(const CudaStream& stream, const RnnShape& shape, const Layout& layout) {
  const bool possible = shape.hidden % 4 == 0;
  if (stream.rnn_method() == RnnMethod::automatic) return possible && suits_steps(shape, layout);
  if (stream.rnn_method() == RnnMethod::steps && !possible) {
    fail<UsageError>(
        "the RNN method steps needs a hidden size that is a multiple of 4, and this model has {}; use auto or cudnn",
        shape.hidden);
  }
  return stream.rnn_method() == RnnMethod::steps;
}

}  // namespace

void run(CudaStream& stream, const RnnForward& a) {
  const bool by_steps = runs_by_steps(stream, a.shape, a.layout);
  if (a.layout.total() == 0) return stream.zero(a.y.data, a.y.size() * sizeof(float));  // a final state has rows
  by_steps ? rnn_by_steps(stream, a) : rnn_by_cudnn(stream, a);
}

void run(CudaStream& stream, const RnnBackward& a) {
  if (a.layout.total() == 0) return;
  runs_by_steps(stream, a.shape, a.layout) ? rnn_by_steps(stream, a) : rnn_by_cudnn(stream, a);
}

}  // namespace ds::kernels
