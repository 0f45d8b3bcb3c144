#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/ops/conv1d.h"
#include "models/whisper/blocks.h"

namespace ds::whisper {

constexpr int32_t kStride = 2;  // input frames for each output frame
// The front end goes on past a clip's end for up to so many frames, which a window need not hold.
constexpr int32_t kTrailingFrames = 3;

// Some input frames of one utterance.
struct Stretch {
  int32_t utterance = 0, first = 0, end = 0;

  int32_t size() const { return end - first; }
};

class Encoder {
 public:
  Encoder(const Scope& scope, const Whisper& options, int32_t bands);

  int32_t window_frames() const { return kStride * positions_; }
  // A sequence of one window for each stretch, which is padded with its utterance's last frame. An empty one stays so.
  Var operator()(Context& ctx, const Var& features, std::span<const Stretch> stretches) const;

 private:
  struct Convolution {
    Convolution(const Scope& scope, const Conv1dShape& conv);
    Var operator()(Context& ctx, const Var& x, const Epilogue& then) const;

    Conv1dShape shape;
    const Parameter &weight, &bias;
  };
  struct Layer {
    Var operator()(Context& ctx, const Var& input) const;

    AttentionBranch self;
    FeedForwardBranch last;
  };

  int32_t positions_;
  Convolution first_, second_;
  const Parameter& codes_;
  Dropout dropout_;
  std::vector<Layer> layers_;
  std::optional<LayerNorm> norm_;
};

}  // namespace ds::whisper
