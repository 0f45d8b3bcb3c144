#include "engine/ops/epilogue.h"

#include "common/error.h"
#include "engine/ops/checks.h"
#include "kernels/linear/linear.h"

namespace ds {
namespace {

using LaunchEpilogue = std::function<void(const kernels::EpilogueForward*)>;

// An EpilogueRule that owns what it refers to.
struct KeptRule {
  Activation activation;
  float scale, rate;
  LayoutPtr layout;
  std::vector<uint64_t> keys;

  operator kernels::EpilogueRule() const { return {activation, scale, rate, layout.get(), keys}; }
};

KeptRule rule_for(const Context& ctx, const Var& x, const Epilogue& steps) {
  KeptRule rule{.activation = steps.activation, .scale = steps.scale, .layout = x.layout()};
  const float rate = steps.dropout.rate;
  if (rate == 0) return rule;
  require_sequences("dropout", x);
  if (!(rate > 0 && rate < 1)) fail("dropout: the rate must be at least 0 and below 1, not {}", rate);
  if (!ctx.training()) return rule;
  if (std::ssize(ctx.sequence_keys()) != x.layout()->count()) {
    fail("dropout: the batch has {} sequences but {} random keys", x.layout()->count(), ctx.sequence_keys().size());
  }
  rule.rate = rate;
  for (const RandomKey key : ctx.sequence_keys()) rule.keys.push_back((key / steps.dropout.layer_name).bits());
  return rule;
}

Var run_epilogue(Context& ctx, std::string_view op, const Var& x, const Epilogue& steps, Overwrite overwrite,
                 const LaunchEpilogue& launch) {
  const Var& residual = steps.residual;
  ctx.require_local(op, x, residual);
  if (residual.defined()) require_shape(op, "the residual", residual.value(), x.shape());
  KeptRule rule = rule_for(ctx, x, steps);
  if (rule.activation == Activation::none && rule.scale == 1 && rule.rate == 0 && !residual.defined()) {
    launch(nullptr);
    return x;
  }

  // Where a ReLU's result is positive the element was neither cut off nor dropped. Its backward pass then needs only
  // that result, which the next layer keeps anyway.
  const bool result_tells = rule.activation == Activation::relu && rule.scale > 0 && !residual.defined();
  const bool keeps_x = rule.activation != Activation::none && !result_tells && ctx.tracks({x});
  const Tensor y = overwrite == Overwrite::allowed && !keeps_x ? x.value() : ctx.empty(x.shape());
  const kernels::EpilogueForward arguments{.rule = rule, .x = x.value(), .residual = residual.value(), .y = y};
  launch(&arguments);
  if (result_tells) rule = {.activation = Activation::relu, .scale = rule.scale / (1 - rule.rate)};

  const Tensor kept = result_tells ? y : keeps_x ? x.value() : Tensor();
  return ctx.record(y, x.layout(), {x, residual},
                    [rule, kept, to_x = x.gradient(), to_residual = residual.gradient()](Context& c, const Tensor& dy) {
                      if (to_x.wanted()) {
                        const Tensor dx = to_residual.wanted() ? to_x.blank(c.stream()) : dy;
                        c.launch(kernels::EpilogueBackward{.rule = rule, .u = kept, .dy = dy, .du = dx});
                        to_x.add(c.stream(), dx);
                      }
                      to_residual.add(c.stream(), dy);
                    });
}

Var lone_epilogue(Context& ctx, std::string_view op, const Var& x, const Epilogue& steps,
                  Overwrite overwrite = Overwrite::no) {
  return run_epilogue(ctx, op, x, steps, overwrite, [&](const kernels::EpilogueForward* arguments) {
    if (arguments != nullptr) ctx.launch(*arguments);
  });
}

}  // namespace

Var epilogue(Context& ctx, const Var& x, const Epilogue& steps, Overwrite overwrite) {
  return lone_epilogue(ctx, "epilogue", x, steps, overwrite);
}

Var relu(Context& ctx, const Var& x) { return lone_epilogue(ctx, "relu", x, {.activation = Activation::relu}); }

Var gelu(Context& ctx, const Var& x, Overwrite overwrite) {
  return lone_epilogue(ctx, "gelu", x, {.activation = Activation::gelu}, overwrite);
}

Var silu(Context& ctx, const Var& x) { return lone_epilogue(ctx, "silu", x, {.activation = Activation::silu}); }

Var dropout(Context& ctx, const Var& x, float rate, std::string_view layer_name) {
  require_sequences("dropout", x);
  return lone_epilogue(ctx, "dropout", x, {.dropout = {rate, layer_name}});
}

Var add_bias(Context& ctx, const Var& x, const Var& bias) {
  ctx.require_local("add_bias", x, bias);
  require_shape("add_bias", "the input", x.value(), {x.rows(), bias.value().size()});
  const Tensor y = ctx.empty(x.shape());
  ctx.launch(kernels::EpilogueForward{.x = x.value(), .bias = bias.value(), .y = y});
  return ctx.record(y, x.layout(), {x, bias},
                    [dx = x.gradient(), dbias = bias.gradient()](Context& c, const Tensor& dy) {
                      if (dbias.wanted())
                        c.launch(kernels::LinearBackward{.dy = dy, .dbias = dbias.accumulator(c.stream())});
                      dx.add(c.stream(), dy);
                    });
}

Var fused_epilogue(Context& ctx, std::string_view op, const Var& x, const Epilogue& steps,
                   const LaunchEpilogue& launch) {
  return run_epilogue(ctx, op, x, steps, Overwrite::allowed, launch);
}

}  // namespace ds
