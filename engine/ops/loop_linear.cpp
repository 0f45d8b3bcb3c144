#include "engine/ops/loop_linear.h"

#include "engine/core/op_check.h"
#include "engine/ops/checks.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/linear/linear.h"
#include "kernels/loop_linear/loop_linear.h"

namespace ds {
namespace {

// Returns the rows that it has set.
Tensor copy_to_row(const Context& ctx, const Tensor& part, const Tensor& whole, int64_t first_row) {
  Tensor rows = whole.slice(first_row * whole.cols(), part.shape());
  if (rows.dtype() == part.dtype()) {
    rows.copy_from(ctx.stream(), part);
  } else {
    ctx.launch(kernels::Convert{.x = part, .y = rows});
  }
  return rows;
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

  // A copy with rows of zeros would not fit dy.
  const Tensor& factor() const { return weight.factor().rows() == weight.rows() ? weight.factor() : weight.value(); }

  // Returns the part as it is kept, in the type that products read.
  Tensor keep_dy(const Context& ctx, const Tensor& part, int64_t first_row) {
    if (!dy.defined()) {
      dy = ctx.empty({rows, weight.rows()}, Storage::narrow);
      dy.zero(ctx.stream());  // a call may get no gradient
    }
    return copy_to_row(ctx, part, dy, first_row);
  }

  void add_parameter_gradients(Context& ctx) const {
    Stream& stream = ctx.stream();
    const Tensor x = ctx.empty({rows, weight.cols()}, Storage::narrow);
    int64_t row = 0;
    for (const Tensor& input : inputs) row += copy_to_row(ctx, input, x, row).rows();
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
  const auto once = [](Context& c, const Var& input, const Var& w, const Var& b) {
    return LoopLinear(c, w, b)(c, input);
  };
  offer_for_check(ctx, "loop_linear", once, x, weight, calls_->bias);
  ctx.count_product(x.rows() * weight.value().size(), x, weight);

  ctx.launch(kernels::LinearForward{.precision = ctx.precision(),
                                    .x = x.factor(),
                                    .weight = calls_->factor(),
                                    .bias = calls_->bias.value(),
                                    .y = y,
                                    .cache = &calls_->forward_cache});
  if (addend.defined()) ctx.launch(kernels::Accumulate{.x = addend.value(), .y = y});
  if (!ctx.tracks({before_calls_, x, addend})) return Var(y, x.layout());

  const int64_t first_row = calls_->rows;
  if (before_calls_.gradient().wanted()) calls_->inputs.push_back(x.factor());
  calls_->rows += x.rows();
  return ctx.record(
      y, x.layout(), {before_calls_, x, addend},
      [self = *this, first_row, to_x = x.gradient(), to_addend = addend.gradient()](Context& c, const Tensor& dy) {
        Stream& stream = c.stream();
        Calls& calls = *self.calls_;
        Tensor dy_factor = dy;
        if (const Gradient& parameters = self.before_calls_.gradient(); parameters.wanted()) {
          dy_factor = calls.keep_dy(c, dy, first_row);
          parameters.accumulator(stream);  // the tape passes over what has no gradient
        }
        if (to_x.wanted()) {
          const Tensor dx = to_x.blank(stream);
          c.launch(kernels::LinearInputGradient{.precision = c.precision(),
                                                .dy = dy_factor,
                                                .weight = calls.factor(),
                                                .dx = dx,
                                                .cache = &calls.backward_cache});
          to_x.add(stream, dx);
        }
        to_addend.add(stream, dy);
      });
}

}  // namespace ds
