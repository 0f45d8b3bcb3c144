// The arithmetic of one query on the frames of its utterance.
#pragma once

#include "kernels/base/cpu/matrix.h"
#include "kernels/rnn_attention/rnn_attention.h"

namespace ds::kernels::cpu {

struct QueryLoops {
  void (*dots)(ConstMatrix frames, const float* vector, float* dots);
  // Adds into `sum`.
  void (*weigh)(ConstMatrix frames, const float* weights, float* sum);
  void (*spread)(const float* weights, const float* vector, Matrix frames);
  // scores[t] = gain . tanh(u[t] + vector)
  void (*scores)(ConstMatrix u, const float* vector, const float* gain, float* scores);
  // One frame of that, with `width` columns. Sets du, which may be u, and adds into the other three.
  void (*score_gradient)(int64_t width, const float* u, const float* vector, const float* gain, float dscore, float* du,
                         float* dkey, float* dvector, float* dgain);
};

QueryLoops query_loops();

inline Range frames_of(const FrameQuery& query) { return Range{0, query.frames} + query.first_frame; }

}  // namespace ds::kernels::cpu
