// A Conformer block (Gulati et al., 2020) and its modules. Each maps [frames, hidden size] to the same, and starts with
// a LayerNorm whose name is the block's.
#pragma once

#include "engine/nn/feed_forward.h"
#include "engine/nn/multi_head_attention.h"
#include "engine/ops/depthwise_conv.h"
#include "models/conformer/architecture.h"

namespace ds::conformer {

class DepthwiseConv {
 public:
  DepthwiseConv(const Scope& scope, const DepthwiseShape& shape, Bias bias);
  Var operator()(Context& ctx, const Var& x) const;

 private:
  DepthwiseShape shape_;
  const Parameter& weight_;
  const Parameter* bias_;
};

// These three return their input plus what they make of it. This one adds only half.
class HalfStep {
 public:
  HalfStep(const Scope& scope, const Scope& norm, const Conformer& options);
  Var operator()(Context& ctx, const Var& x) const;

 private:
  LayerNorm norm_;
  FeedForward feed_forward_;
  Dropout dropout_;
};

class RelativeAttention {
 public:
  RelativeAttention(const Scope& scope, const Scope& norm, const Conformer& options);
  Var operator()(Context& ctx, const Var& x, const Var& distance_codes) const;

 private:
  LayerNorm norm_;
  MultiHeadAttention attention_;
  Dropout dropout_;
};

class Convolution {
 public:
  Convolution(const Scope& scope, const Scope& norm, const Conformer& options);
  Var operator()(Context& ctx, const Var& x) const;

 private:
  LayerNorm norm_;
  Linear widen_;
  DepthwiseConv depthwise_;
  BatchNorm batch_norm_;
  Linear output_;
  Dropout dropout_;
};

class Block {
 public:
  Block(const Scope& scope, const Conformer& options);
  Var operator()(Context& ctx, const Var& x, const Var& distance_codes) const;

 private:
  HalfStep first_half_step_;
  RelativeAttention attention_;
  Convolution convolution_;
  HalfStep second_half_step_;
  LayerNorm norm_;
};

// The sinusoidal codes of all distances in sequences of up to `longest` frames, in relative_attention()'s order.
Var distance_codes(Context& ctx, int32_t longest, int64_t width);

}  // namespace ds::conformer
