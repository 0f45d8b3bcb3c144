// pyannote's PyanNet: fixed band-pass filters, convolutions, bidirectional LSTMs, and a class for each set of speakers.
#pragma once

#include <vector>

#include "data/diarization/frame_spacing.h"
#include "engine/nn/layers.h"
#include "engine/nn/rnn.h"
#include "engine/ops/conv1d.h"
#include "engine/ops/group_norm.h"
#include "models/clustering/architecture.h"

namespace ds {

class Segmenter {
 public:
  Segmenter(const Scope& scope, const SegmenterOptions& options, int32_t inputs);

  data::FrameSpacing spacing() const;
  // [samples, inputs] -> [frames, linear_size]
  Var encode(Context& ctx, const Var& samples) const;
  // From that to [frames, 3].
  Var speaker_logits(Context& ctx, const Var& encoded) const;

 private:
  // Of each channel over a sequence.
  struct InstanceNorm {
    InstanceNorm(const Scope& scope, int32_t channels);
    GroupNormRule then(Activation activation) const;

    const Parameter &weight, &bias;
  };

  // The convolution has no bias, since the norm would take it away.
  struct Stage {
    Conv1dShape shape;
    int32_t pool;
    const Parameter& weight;
    InstanceNorm norm;
  };

  InstanceNorm sample_norm_;
  std::vector<Stage> stages_;
  std::vector<Rnn> lstms_;
  std::vector<Linear> linears_;
  std::optional<Linear> classifier_;
};

}  // namespace ds
