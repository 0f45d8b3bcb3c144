// Each block adds its result to its input and normalises the sum.
#pragma once

#include <span>

#include "engine/nn/layers.h"
#include "models/transformer/architecture.h"

namespace ds::transformer {

struct KeysAndValues {
  Var keys, values;
};

class AttentionBlock {
 public:
  enum class Sees { all, past };

  AttentionBlock(const Scope& scope, const Transformer& options);

  KeysAndValues project(Context& ctx, const Var& memory) const;
  Var operator()(Context& ctx, const Var& x, const KeysAndValues& memory, Sees sees = Sees::all) const;
  // Row i of x attends to the rows of `cache` that sequence i of `lists` names in `rows`.
  Var over_rows(Context& ctx, const Var& x, const KeysAndValues& cache, const Layout& lists,
                std::span<const int32_t> rows) const;

 private:
  Var merge(Context& ctx, const Var& x, const Var& attended) const;

  int32_t heads_;
  // In the order of use, which lets gradients be sent off early.
  Linear key_, value_, query_, output_;
  LayerNorm norm_;
  Dropout weight_dropout_, dropout_;
};

class FeedForwardBlock {
 public:
  FeedForwardBlock(const Scope& scope, const Transformer& options);
  Var operator()(Context& ctx, const Var& x) const;

 private:
  Linear widen_, narrow_;
  LayerNorm norm_;
  Dropout dropout_;
};

}  // namespace ds::transformer
