// The branches of a layer. Each normalises its input, and adds its result to the stream.
#pragma once

#include "engine/nn/feed_forward.h"
#include "engine/nn/multi_head_attention.h"
#include "models/whisper/architecture.h"

namespace ds::whisper {

struct AttentionBranch {
  // `name` is that of the attention, after which its norm is named.
  AttentionBranch(const Scope& layer, const std::string& name, const Whisper& options, int32_t heads,
                  AttentionSpec::Form form);

  LayerNorm norm;
  MultiHeadAttention attention;
  Dropout dropout;
};

struct FeedForwardBranch {
  FeedForwardBranch(const Scope& layer, const Whisper& options, int64_t hidden);

  LayerNorm norm;
  FeedForward feed_forward;
  Dropout dropout;
};

// The kernel that adds a branch to the stream also normalises the sum for the next branch.
inline Epilogue leading_to(const LayerNorm& next, Var& stream, DropoutRule dropout = {}) {
  return {.dropout = dropout, .residual = stream, .norm = next.with_input_kept_in(stream), .storage = Storage::factor};
}

}  // namespace ds::whisper
