#pragma once

#include <vector>

#include "models/wav2vec2/architecture.h"

namespace ds::wav2vec2 {

// In training, puts one learned vector in the place of some spans of frames.
class TimeMask {
 public:
  TimeMask(const Scope& scope, const Wav2Vec2& options);

  // Where the spans of one utterance start. They are distinct, but the spans may overlap.
  std::vector<int32_t> draw_starts(int32_t frames, RandomKey key) const;
  // Overwrites x.
  Var operator()(Context& ctx, const Var& x) const;

 private:
  const Parameter& filler_;
  double share_;
  int32_t span_, fewest_;
};

}  // namespace ds::wav2vec2
