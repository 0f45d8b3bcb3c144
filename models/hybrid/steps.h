// The decoder's layers on their way through one batch, a symbol at a time. Training and search share them.
#pragma once

#include <span>
#include <string>

#include "engine/ops/rnn.h"
#include "models/hybrid/attention.h"

namespace ds::hybrid {

// An LSTM layer with a state for each hypothesis.
class LstmSteps {
 public:
  // The bias is optional. `rows` says how many hypotheses each utterance has.
  LstmSteps(Context& ctx, const Var& weight_ih, const Var& weight_hh, const Var& bias, const LayoutPtr& rows);

  const Var& hidden() const { return hidden_; }
  void select(Context& ctx, std::span<const int32_t> parents, const LayoutPtr& rows);
  // Returns the new hidden state. `addend` is optional, and goes into the gates.
  const Var& operator()(Context& ctx, const Var& x, const Var& addend = {});

 private:
  LoopLinear input_, recurrent_;
  Var hidden_, cell_;
};

// The first layer and the attention, which feed each other.
class FirstLayerSteps {
 public:
  struct Output {
    Var hidden, context;
  };

  // `dropout` is for the state that the attention sees.
  FirstLayerSteps(Context& ctx, const RnnDirection& weights, const Attention& attention, const Dropout& dropout,
                  const Var& encoded);

  const LayoutPtr& rows() const { return attention_.rows(); }
  void select(Context& ctx, std::span<const int32_t> parents);
  // What embedded symbols add to the gates. It needs no state, so training does it for all steps at once.
  Var gates_of(Context& ctx, const Var& embedded) const { return symbols_(ctx, embedded); }
  Output operator()(Context& ctx, const Var& symbol_gates);

 private:
  const Dropout& dropout_;
  int step_ = 0;
  AttentionSteps attention_;
  LoopLinear symbols_;
  LstmSteps lstm_;
};

}  // namespace ds::hybrid
