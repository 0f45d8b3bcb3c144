// Encoder-decoder attractors (Horiguchi et al., 2020). One LSTM reads a sequence's embeddings, and a second goes on
// from its state to emit a vector for each speaker.
#pragma once

#include <span>

#include "engine/nn/layers.h"
#include "engine/nn/rnn.h"

namespace ds {

class Attractors {
 public:
  struct Found {
    Var vectors;    // [sequences, most * width]
    Var existence;  // [sequences, most + 1] of logits; the last can only be taught to say that there are no more
  };

  Attractors(const Scope& scope, int32_t width, int32_t most, bool shuffle);

  Found operator()(Context& ctx, const Var& embeddings) const;

 private:
  Var shuffled(Context& ctx, const Var& embeddings) const;

  std::string name_;
  int32_t width_, most_;
  bool shuffle_;
  Rnn encoder_;
  Linear decoder_;  // an LSTM's gates from its state alone, since its input is always zero
  Linear counter_;
};

// [sequences] of the binary cross-entropy of saying that speakers[s] attractors exist and that the next does not.
Var existence_loss(Context& ctx, const Var& existence, std::span<const int32_t> speakers);

}  // namespace ds
