#include "engine/ops/loop_linear.h"

#include "engine/ops/checks.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/linear/linear.h"
#include "kernels/loop_linear/loop_linear.h"

namespace ds {
namespace {

void copy_to_row(Stream& stream, const Tensor& part, const Tensor& whole, int64_t first_row) {
  whole.slice(first_row * whole.cols(), part.shape()).copy_from(stream, part);
}

}  // namespace

struct LoopLinear::Calls {
  Var weight, bias;
  // A parameter's own cache will not do: the rnn op may keep the same weight there in another form.
  kernels::WeightCache forward_cache{kernels::WeightCache::Readers::one_stream};
  kernels::WeightCache backward_cache{kernels::WeightCache::Readers::one_stream};
  std::vector<Tensor> inputs;
  int64_t rows = 0;  // of all inputs
  Tensor dy;         // [rows, outputs]

  void keep_dy(Stream& stream, const Tensor& part, int64_t first_row) {
    if (!dy.defined()) dy = Tensor::zeros(stream, {rows, weight.rows()});  // a call may get no gradient
    copy_to_row(stream, part, dy, first_row);
  }

  void add_parameter_gradients(Context& ctx) const {
    Stream& stream = ctx.stream();
    const Tensor x = ctx.empty({rows, weight.cols()});
    int64_t row = 0;
    for (const Tensor& input : inputs) {
      copy_to_row(stream, input, x, row);
      row += input.rows();
    }
    ctx.launch(kernels::LinearBackward{.precision = ctx.precision(),
                                       .x = x,
                                       .weight = weight.value(),
                                       .dy = dy,
                                       .dx = {},
                                       .dweight = weight.gradient().accumulator(stream),
                                       .dbias = bias.defined() ? bias.gradient().accumulator(stream) : Tensor()});
  }
};

LoopLinear::LoopLinear(Context& ctx, const Var& weight, const Var& bias) : calls_(std::make_shared<Calls>()) {
  ctx.require_local("loop_linear", weight, bias);
  require_rank("loop_linear", "the weight", weight.value(), 2);
  if (bias.defined()) require_shape("loop_linear", "the bias", bias.value(), {weight.rows()});
  calls_->weight = weight;
  calls_->bias = bias;
  before_calls_ = ctx.record(ctx.empty({0}), nullptr, {weight, bias},
                             [calls = calls_](Context& c, const Tensor& /*dy*/) { calls->add_parameter_gradients(c); });
}

Var LoopLinear::operator()(Context& ctx, const Var& x, const Var& addend) const {
  const Var& weight = calls_->weight;
  ctx.require_local("loop_linear", weight, x, addend);
  require_shape("loop_linear", "the input", x.value(), {x.rows(), weight.cols()});
  const Tensor y = ctx.empty({x.rows(), weight.rows()});
  if (addend.defined()) require_shape("loop_linear", "the addend", addend.value(), y.shape());

  ctx.launch(kernels::LinearForward{.precision = ctx.precision(),
                                    .x = x.value(),
                                    .weight = weight.value(),
                                    .bias = calls_->bias.value(),
                                    .y = y,
                                    .cache = &calls_->forward_cache});
  if (addend.defined()) ctx.launch(kernels::Accumulate{.x = addend.value(), .y = y});
  if (!ctx.tracks({before_calls_, x, addend})) return Var(y, x.layout());

  const int64_t first_row = calls_->rows;
  if (before_calls_.gradient().wanted()) calls_->inputs.push_back(x.value());
  calls_->rows += x.rows();
  return ctx.record(
      y, x.layout(), {before_calls_, x, addend},
      [self = *this, first_row, to_x = x.gradient(), to_addend = addend.gradient()](Context& c, const Tensor& dy) {
        Stream& stream = c.stream();
        Calls& calls = *self.calls_;
        if (const Gradient& parameters = self.before_calls_.gradient(); parameters.wanted()) {
          calls.keep_dy(stream, dy, first_row);
          parameters.accumulator(stream);  // the tape passes over what has no gradient
        }
        if (to_x.wanted()) {
          const Tensor dx = to_x.blank(stream);
          c.launch(kernels::LinearInputGradient{.precision = c.precision(),
                                                .dy = dy,
                                                .weight = calls.weight.value(),
                                                .dx = dx,
                                                .cache = &calls.backward_cache});
          to_x.add(stream, dx);
        }
        to_addend.add(stream, dy);
      });
}

}  // namespace ds
