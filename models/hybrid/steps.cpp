#include "models/hybrid/steps.h"

#include "engine/ops/elementwise.h"
#include "engine/ops/epilogue.h"
#include "engine/ops/lstm_cell.h"
#include "engine/ops/rearrange.h"

namespace ds::hybrid {
namespace {

// The first layer's input is an embedding, as wide as the layer itself, beside the attention's context.
LoopLinear symbol_part(Context& ctx, const RnnDirection& weights) {
  const Var weight = slice_columns(ctx, weights.weight_ih, 0, weights.weight_hh.cols(), Storage::both);
  return {ctx, weight, add(ctx, weights.bias_ih, weights.bias_hh)};
}

Var context_part(Context& ctx, const RnnDirection& weights) {
  const int64_t width = weights.weight_hh.cols();
  return slice_columns(ctx, weights.weight_ih, width, weights.weight_ih.cols() - width, Storage::both);
}

Var zero_state(Context& ctx, const LayoutPtr& rows, int64_t width) {
  const Tensor state = Tensor::zeros(ctx.stream(), {rows->total(), width});
  const Tensor narrow = ctx.empty_narrow_copy(state, Storage::both);
  if (narrow.defined()) narrow.zero(ctx.stream());
  return Var(state, rows).with_narrow_copy(narrow);
}

}  // namespace

LstmSteps::LstmSteps(Context& ctx, const Var& weight_ih, const Var& weight_hh, const Var& bias, const LayoutPtr& rows)
    : input_(ctx, weight_ih, bias),
      recurrent_(ctx, weight_hh),
      hidden_(zero_state(ctx, rows, weight_hh.cols())),
      cell_(hidden_) {}

void LstmSteps::select(Context& ctx, std::span<const int32_t> parents, const LayoutPtr& rows) {
  hidden_ = take_rows(ctx, hidden_, parents, rows, Storage::both);
  cell_ = take_rows(ctx, cell_, parents, rows);
}

const Var& LstmSteps::operator()(Context& ctx, const Var& x, const Var& addend) {
  const int64_t width = hidden_.cols();
  const Var states = lstm_cell(ctx, recurrent_(ctx, hidden_, input_(ctx, x, addend)), cell_);
  hidden_ = slice_columns(ctx, states, 0, width, Storage::both);
  cell_ = slice_columns(ctx, states, width, width);
  return hidden_;
}

FirstLayerSteps::FirstLayerSteps(Context& ctx, const RnnDirection& weights, const Attention& attention,
                                 const Dropout& dropout, const Var& encoded)
    : dropout_(dropout),
      attention_(ctx, attention, encoded),
      symbols_(symbol_part(ctx, weights)),
      lstm_(ctx, context_part(ctx, weights), weights.weight_hh, {}, attention_.rows()) {}

void FirstLayerSteps::select(Context& ctx, std::span<const int32_t> parents) {
  attention_.select(ctx, parents);
  lstm_.select(ctx, parents, attention_.rows());
}

auto FirstLayerSteps::operator()(Context& ctx, const Var& symbol_gates) -> Output {
  // An utterance has one row in every step, so only the name can give each step its own mask.
  const Var state = dropout(ctx, lstm_.hidden(), dropout_.rate(), dropout_.name() + "." + std::to_string(step_++));
  const Var context = attention_(ctx, state);
  return {lstm_(ctx, context, symbol_gates), context};
}

}  // namespace ds::hybrid
