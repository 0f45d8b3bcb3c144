// The parts of one step of a recurrent decoder's attention. Frames are [frames, width] and are never copied, however
// many hypotheses look at them. Vectors are [queries, width]. Scores and weights are [pairs, 1]: for each query in
// turn, a value for each frame of its utterance.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/core/context.h"
#include "kernels/rnn_attention/rnn_attention.h"

namespace ds {

// Says which utterance each query looks at. It can serve any number of steps.
class FrameQueries {
 public:
  // `counts` has the number of queries of each utterance of `frames`, which may be 0.
  FrameQueries(Context& ctx, LayoutPtr frames, std::vector<int32_t> counts);

  // Each of these has a sequence for each utterance.
  const LayoutPtr& frames() const { return frames_; }
  const LayoutPtr& queries() const { return queries_; }
  const LayoutPtr& pairs() const { return pairs_; }

  // Where the pairs of these queries lie, one query after another: for take_rows().
  std::vector<int32_t> pairs_of(std::span<const int32_t> queries) const;
  Device device() const { return device_; }
  kernels::QueryTable table() const;

 private:
  struct Table {
    std::vector<kernels::FrameQuery> on_host;
    kernels::Buffer on_device;
    int32_t longest = 0;
  };

  Device device_;
  LayoutPtr frames_, queries_, pairs_;
  std::shared_ptr<const Table> table_;
};

// What makes additive attention aware of where it looked before.
struct AttentionLocation {
  Var previous;  // the weights of the step before
  Var filters;   // [channels, ..., taps], with an odd number of taps
  Var mix;       // [width, channels]
};

// vector . key
Var dot_scores(Context& ctx, const FrameQueries& queries, const Var& keys, const Var& vectors);
// gain . tanh(key + vector + mix (filters * previous)), for a gain of [1, width]. The location is optional.
Var additive_scores(Context& ctx, const FrameQueries& queries, const Var& keys, const Var& vectors, const Var& gain,
                    const AttentionLocation& location = {});
// softmax(scale * scores) over each query's frames, for a positive scale.
Var frame_softmax(Context& ctx, const FrameQueries& queries, const Var& scores, float scale);
// [queries, width]: each query's weighted sum of its frames. It is stored both ways, since a product reads it.
Var weighted_frames(Context& ctx, const FrameQueries& queries, const Var& frames, const Var& weights);

}  // namespace ds
