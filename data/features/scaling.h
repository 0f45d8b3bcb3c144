#pragma once

#include <functional>
#include <span>
#include <vector>

#include "data/features/feature_options.h"

namespace ds::data {

// Hands all the [frames, width] of a recording to `visit`, in order, in blocks of whole frames.
using Replay = std::function<void(const std::function<void(std::span<const float>)>& visit)>;

// Whether the normalisation takes its statistics from the whole recording.
bool needs_replay(const FeatureOptions& options);

// Every normalisation ends as (x - mean) * scale in each column.
class Scaling {
 public:
  // Replays the recording at most twice, if needs_replay(); how it is cut into blocks changes no bit. Throws if global
  // statistics are called for and missing.
  Scaling(const FeatureOptions& options, int width, const Replay& replay);

  // Takes each frame once and in order, since causal means move.
  void apply(std::span<float> features);

 private:
  std::vector<float> means_, scales_;  // empty if nothing is normalised
  float pace_ = 0;                     // the share of the way to each frame that the means go
};

}  // namespace ds::data
