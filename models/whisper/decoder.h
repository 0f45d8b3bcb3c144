#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "engine/core/targets.h"
#include "models/whisper/blocks.h"

namespace ds::whisper {

// The encoder's frames, as each layer sees them.
using Sources = std::vector<KeysAndValues>;

class Decoder {
 public:
  // One search's way through the decoder, on the terms of DecoderSteps. It gives what logits() takes.
  class Steps {
   public:
    // All three must outlive it.
    Steps(Context& ctx, const Decoder& decoder, const Sources& sources);
    Var operator()(std::span<const int32_t> parents, std::span<const int32_t> symbols) {
      return steps_(parents, symbols);
    }

   private:
    DecoderSteps steps_;
  };

  Decoder(const Scope& scope, const Whisper& options, const NetworkEnds& ends);

  int32_t most_tokens() const { return static_cast<int32_t>(positions_.shape()[0]); }
  // The logits after each of the inputs, of which no sequence has more than most_tokens().
  Var operator()(Context& ctx, const Targets& inputs, const Var& encoded) const;
  Var logits(Context& ctx, const Var& x) const;

  Sources project(Context& ctx, const Var& encoded) const;
  // In inference, calls visit(layer, queries) with what each of the first `layers` asks of the sources.
  void visit_queries(Context& ctx, const Targets& inputs, const Sources& sources, int32_t layers,
                     const std::function<void(int32_t, const Var&)>& visit) const;

 private:
  struct Layer {
    using Attend = std::function<Var(const MultiHeadAttention&, const Var& x, const Epilogue& then)>;
    Var operator()(Context& ctx, const Var& input, const Attend& to_past, const Attend& to_source) const;

    AttentionBranch self, source;
    FeedForwardBranch last;
  };

  Var embedded(Context& ctx, const Targets& inputs) const;
  Var step(Context& ctx, const DecoderStep& step, const Sources& sources) const;

  const Parameter &tokens_, &positions_;
  Dropout dropout_;
  std::vector<Layer> layers_;
  std::optional<LayerNorm> norm_;
};

}  // namespace ds::whisper
