// One step of a recurrent decoder's attention. A query looks at the frames of one utterance, which any number of
// queries share. It makes a pair with each of them; scores and weights are [pairs, 1], one query's after another's.
// Below, q is a query, t a frame of its utterance and p their pair.
#pragma once

#include <cstdint>

#include "kernels/base/kernel.h"

namespace ds::kernels {

struct FrameQuery {
  int32_t first_frame, frames;
  int32_t first_pair;
  // For an utterance's first query, how many it has, else 0. Whoever adds into its frames does so for all of them.
  int32_t leads;
};

struct QueryTable {
  const FrameQuery* queries;  // on the device
  int32_t count;
  int32_t longest;  // the most frames that a query has
};

// dots[p] = vectors[q] . frames[t]
struct FrameDots {
  QueryTable table;
  In frames, vectors;
  Out dots;
};
DS_KERNEL(FrameDots);

// sums[q] = sum over t of weights[p] frames[t]
struct WeightedFrames {
  QueryTable table;
  In frames, weights;
  Out sums;
  Out narrow_sums = {};  // optional, on a GPU: the same in 16 bits
};
DS_KERNEL(WeightedFrames);

// frames[t] += sum over q of weights[p] vectors[q]: the gradient of the frames, for both kernels above.
struct SpreadOverFrames {
  QueryTable table;
  In weights, vectors;
  InOut frames;
};
DS_KERNEL(SpreadOverFrames);

// weights = softmax(scale * scores) over each query's pairs
struct FrameSoftmaxForward {
  QueryTable table;
  float scale;
  In scores;
  Out weights;
};
DS_KERNEL(FrameSoftmaxForward);

struct FrameSoftmaxBackward {
  QueryTable table;
  float scale;
  In weights, dweights;
  Out dscores;
};
DS_KERNEL(FrameSoftmaxBackward);

// scores[p] = gain . tanh(keys[t] + vectors[q] + mix f[p]), where f[p, c] is the sum over k of
// filters[c, k] previous[p + k - taps / 2], with zeros beyond the query's own pairs.
template <class T>
struct AdditiveOperands {
  T keys;     // [frames, width]
  T vectors;  // [queries, width]
  T gain;     // [1, width]
  // These three are left out together, and then there is no f.
  T previous;  // [pairs, 1]
  T filters;   // [channels, taps], with an odd number of taps
  T mix;       // [width, channels]
};

struct AdditiveScoresForward {
  QueryTable table;
  AdditiveOperands<In> x;
  Out scores;
};
DS_KERNEL(AdditiveScoresForward);

// Computes the tanh again: keeping it would take [pairs, width] for every step of a decoder.
struct AdditiveScoresBackward {
  QueryTable table;
  AdditiveOperands<In> x;
  In dscores;
  AdditiveOperands<InOut> dx;  // `vectors` and `previous` are set, and the others added into
};
DS_KERNEL(AdditiveScoresBackward);

}  // namespace ds::kernels
