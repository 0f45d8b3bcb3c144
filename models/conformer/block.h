// A Conformer block (Gulati et al., 2020) and its modules. Each maps [frames, hidden size] to the same.
#pragma once

#include "engine/nn/feed_forward.h"
#include "engine/nn/multi_head_attention.h"
#include "engine/ops/depthwise_conv.h"
#include "models/conformer/options.h"

namespace ds::conformer {

// What a cache-aware block keeps between the parts of a stream. Where it is null, the input is whole sequences.
struct BlockMemory {
  MultiHeadAttention::Past attention;
  RecentRows convolution;
};

class DepthwiseConv {
 public:
  DepthwiseConv(const Scope& scope, const DepthwiseShape& shape, Bias bias);
  Var operator()(Context& ctx, const Var& x) const;

 private:
  DepthwiseShape shape_;
  const Parameter& weight_;
  const Parameter* bias_;
};

// These three are branches of the residual stream. Each reads what its norm(), whose name is the block's, makes of the
// stream. `then` says how it ends, apart from its own dropout. This one adds only half.
class HalfStep {
 public:
  HalfStep(const Scope& scope, const Scope& norm, const Options& options);
  const LayerNorm& norm() const { return norm_; }
  Var operator()(Context& ctx, Var normalized, Epilogue then) const;

 private:
  LayerNorm norm_;
  FeedForward feed_forward_;
  Dropout dropout_;
};

class RelativeAttention {
 public:
  RelativeAttention(const Scope& scope, const Scope& norm, const Options& options);
  const LayerNorm& norm() const { return norm_; }
  Var operator()(Context& ctx, const Var& normalized, const Var& distance_codes, BlockMemory* memory,
                 Epilogue then) const;

 private:
  Chunking chunking_;
  LayerNorm norm_;
  MultiHeadAttention attention_;
  Dropout dropout_;
};

class Convolution {
 public:
  Convolution(const Scope& scope, const Scope& norm, const Options& options);
  const LayerNorm& norm() const { return norm_; }
  Var operator()(Context& ctx, const Var& normalized, BlockMemory* memory, Epilogue then) const;

 private:
  Var filter(Context& ctx, const Var& x, BlockMemory* memory) const;

  int32_t reach_;  // the earlier frames under the filter
  bool is_causal_;
  LayerNorm norm_;
  Linear widen_;
  DepthwiseConv depthwise_;
  BatchNorm batch_norm_;
  Linear output_;
  Dropout dropout_;
};

class Block {
 public:
  Block(const Scope& scope, const Options& options, Storage output);
  Var operator()(Context& ctx, const Var& input, const Var& distance_codes, BlockMemory* memory) const;

 private:
  HalfStep first_half_step_;
  RelativeAttention attention_;
  Convolution convolution_;
  HalfStep second_half_step_;
  LayerNorm norm_;
  Storage output_;
};

// The sinusoidal codes of all distances in sequences of up to `longest` frames, in relative_attention()'s order.
Var distance_codes(Context& ctx, int32_t longest, int64_t width);

}  // namespace ds::conformer
