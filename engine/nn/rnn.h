#pragma once

#include <vector>

#include "engine/nn/parameters.h"
#include "engine/ops/rnn.h"

namespace ds {

// One recurrent layer, under the names that PyTorch gives to that `layer` of a stack.
class Rnn {
 public:
  Rnn(const Scope& scope, const kernels::RnnShape& shape, int layer = 0, Storage storage = Storage::wide);
  Var operator()(Context& ctx, const Var& x) const;

  // For a layer with one direction: see continue_rnn(). The result is wide.
  Tensor first_state(Stream& stream) const { return Tensor::zeros(stream, {2, shape_.hidden}); }
  Var operator()(Context& ctx, const Var& x, const Tensor& state) const;
  // For such a layer of LSTM cells, in inference: one step of each row, as lstm_cell() gives it.
  Var step(Context& ctx, const Var& x, const Var& hidden, const Var& cell) const;

 private:
  std::vector<RnnDirection> weights() const;

  kernels::RnnShape shape_;
  Storage storage_;
  std::vector<kernels::RnnTensors<const Parameter*>> directions_;
};

}  // namespace ds
