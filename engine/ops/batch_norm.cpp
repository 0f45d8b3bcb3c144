#include "engine/ops/batch_norm.h"

#include "common/error.h"
#include "engine/ops/checks.h"
#include "engine/ops/fused_activation.h"
#include "kernels/batch_norm/batch_norm.h"

namespace ds {
namespace {

constexpr float kEpsilon = 1e-5F;
constexpr float kMomentum = 0.1F;

Tensor empty_sums(Context& ctx, int64_t channels) { return ctx.empty({2 * channels + 1}, DType::f64); }

}  // namespace

BatchNormTensors stand_in(StandIns& make, const BatchNormTensors& p) {
  return {make.like(p.weight), make.like(p.bias), make.like(p.running_mean), make.like(p.running_var),
          stand_in(make, p.fixed_statistics)};
}

Var batch_norm(Context& ctx, const Var& x, const BatchNormTensors& p, Storage storage, Activation activation) {
  ctx.require_local("batch_norm", x, p.weight, p.bias, p.running_mean, p.running_var);
  offer_for_check(ctx, "batch_norm", batch_norm, x, p, storage, activation);
  require_rank("batch_norm", "the input", x.value(), 2);
  const int64_t channels = p.weight.rows();
  for (const Var* v : {&p.weight, &p.bias, &p.running_mean, &p.running_var}) {
    require_shape("batch_norm", "a parameter", v->value(), {channels});
  }
  if (channels == 0 || x.cols() % channels != 0) {
    fail("batch_norm: frames of {} values do not divide into {} channels", x.cols(), channels);
  }

  const Tensor samples = x.value().reshape({x.value().size() / channels, channels});
  Tensor sums;
  if (ctx.training() && !p.fixed_statistics) {
    sums = empty_sums(ctx, channels);
    ctx.launch(kernels::BatchNormSums{.x = samples, .sums = sums});
    ctx.sum_over_ranks(sums);
  }
  const Tensor moments = ctx.empty({2, channels});
  const auto statistic = [&](const Var& kept) {
    return ctx.replaying() ? Tensor::zeros(ctx.stream(), {channels}) : kept.value();
  };
  const Tensor running_mean = statistic(p.running_mean), running_var = statistic(p.running_var);
  ctx.launch(kernels::BatchNormMoments{.epsilon = kEpsilon,
                                       .momentum = kMomentum,
                                       .sums = sums,
                                       .running_mean = running_mean,
                                       .running_var = running_var,
                                       .moments = moments});
  const Tensor y = ctx.empty(x.shape(), storage), narrow_y = ctx.empty_narrow_copy(y, storage);
  const Activation fused = fuses_activations(ctx) ? activation : Activation::none;
  ctx.launch(kernels::BatchNormForward{.x = samples,
                                       .moments = moments,
                                       .weight = p.weight.value(),
                                       .bias = p.bias.value(),
                                       .y = y.reshape(samples.shape()),
                                       .narrow_y = narrow_y.defined() ? narrow_y.reshape(samples.shape()) : Tensor(),
                                       .activation = fused});

  const auto backward = [samples, moments, p, fused, sink = x.gradient()](Context& c, const Tensor& dy) {
    Stream& stream = c.stream();
    const Tensor dy_samples = dy.reshape(samples.shape());
    const Tensor dy_sums = empty_sums(c, samples.cols());
    c.launch(kernels::BatchNormGradientSums{.x = samples,
                                            .moments = moments,
                                            .weight = p.weight.value(),
                                            .bias = p.bias.value(),
                                            .dy = dy_samples,
                                            .sums = dy_sums,
                                            .dweight = p.weight.gradient().accumulator(stream),
                                            .dbias = p.bias.gradient().accumulator(stream),
                                            .activation = fused});
    if (!sink.wanted()) return;
    if (p.fixed_statistics) {
      dy_sums.slice(0, {2 * samples.cols()}).zero(stream);  // they stand for what reaches x through the statistics
    } else {
      c.sum_over_ranks(dy_sums);
    }
    const Tensor dx = sink.blank(stream);
    c.launch(kernels::BatchNormBackward{.x = samples,
                                        .moments = moments,
                                        .weight = p.weight.value(),
                                        .bias = p.bias.value(),
                                        .dy = dy_samples,
                                        .sums = dy_sums,
                                        .dx = dx.reshape(samples.shape()),
                                        .activation = fused});
    sink.add(stream, dx);
  };
  const Var result = ctx.record(y, x.layout(), {x, p.weight, p.bias}, backward).with_narrow_copy(narrow_y);
  return fused == activation ? result : activate_in_place(ctx, result, activation);
}

}  // namespace ds
