#include "engine/nn/rnn.h"

#include <string>

#include "engine/ops/linear.h"
#include "engine/ops/lstm_cell.h"

namespace ds {

Rnn::Rnn(const Scope& scope, const kernels::RnnShape& shape, int layer, Storage storage)
    : shape_(shape), storage_(storage) {
  const int64_t rows = int64_t{shape.gates()} * shape.hidden;
  const Init init = Init::uniform_for(shape.hidden);
  for (int direction = 0; direction < shape.directions; ++direction) {
    const std::string suffix = "_l" + std::to_string(layer) + (direction == 0 ? "" : "_reverse");
    directions_.push_back({.weight_ih = &scope.weight("weight_ih" + suffix, {rows, shape.inputs}, init),
                           .weight_hh = &scope.weight("weight_hh" + suffix, {rows, shape.hidden}, init),
                           .bias_ih = &scope.weight("bias_ih" + suffix, {rows}, init),
                           .bias_hh = &scope.weight("bias_hh" + suffix, {rows}, init)});
  }
}

std::vector<RnnDirection> Rnn::weights() const {
  std::vector<RnnDirection> all;
  all.reserve(directions_.size());
  for (const auto& d : directions_)
    all.push_back({d.weight_ih->var(), d.weight_hh->var(), d.bias_ih->var(), d.bias_hh->var()});
  return all;
}

Var Rnn::operator()(Context& ctx, const Var& x) const {
  return rnn(ctx, x, shape_.cell, weights(), shape_.output, storage_);
}

Var Rnn::operator()(Context& ctx, const Var& x, const Tensor& state) const {
  return continue_rnn(ctx, x, shape_.cell, weights().front(), state);
}

Var Rnn::step(Context& ctx, const Var& x, const Var& hidden, const Var& cell) const {
  // A weight's own cache will not do, since the rnn op keeps another form there.
  const auto for_linear = [](const Parameter* weight) {
    const Var& own = weight->var();
    return weight->derived(own.rows(), [&] { return Var(own.value()).with_narrow_copy(own.narrow_copy()); });
  };
  const auto& layer = directions_.front();
  const Var of_input = linear(ctx, x, for_linear(layer.weight_ih), layer.bias_ih->var());
  return lstm_cell(ctx, linear(ctx, hidden, for_linear(layer.weight_hh), layer.bias_hh->var(), {.residual = of_input}),
                   cell);
}

}  // namespace ds
