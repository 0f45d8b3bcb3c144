#include "engine/ops/rnn.h"

#include <algorithm>

#include "common/error.h"
#include "engine/ops/checks.h"

namespace ds {
namespace {

kernels::RnnShape checked_shape(const Context& ctx, const Var& x, RnnCell cell,
                                const std::vector<RnnDirection>& directions, RnnOutput output) {
  ctx.require_local("rnn", x);
  require_sequences("rnn", x);
  if (directions.empty() || directions.size() > 2)
    fail("rnn: a layer has 1 or 2 directions, not {}", directions.size());
  if (output == RnnOutput::final_state && (cell != RnnCell::lstm || directions.size() != 1))
    fail("rnn: only an LSTM with one direction gives its final state");
  require_rank("rnn", "weight_hh", directions[0].weight_hh.value(), 2);
  const kernels::RnnShape shape{.cell = cell,
                                .inputs = static_cast<int32_t>(x.cols()),
                                .hidden = static_cast<int32_t>(directions[0].weight_hh.cols()),
                                .directions = static_cast<int32_t>(directions.size()),
                                .output = output};
  const int64_t rows = int64_t{shape.gates()} * shape.hidden;
  for (const RnnDirection& d : directions) {
    ctx.require_local("rnn", d.weight_ih, d.weight_hh, d.bias_ih, d.bias_hh);
    require_shape("rnn", "weight_ih", d.weight_ih.value(), {rows, shape.inputs});
    require_shape("rnn", "weight_hh", d.weight_hh.value(), {rows, shape.hidden});
    require_shape("rnn", "bias_ih", d.bias_ih.value(), {rows});
    require_shape("rnn", "bias_hh", d.bias_hh.value(), {rows});
    ctx.count_product(x.rows() * rows * (shape.inputs + shape.hidden), x, d.weight_ih);
  }
  return shape;
}

template <class View, class Pick>
std::array<kernels::RnnTensors<View>, 2> views(const std::vector<RnnDirection>& directions, const Pick& pick) {
  std::array<kernels::RnnTensors<View>, 2> all;
  for (size_t i = 0; i < directions.size(); ++i) {
    const RnnDirection& d = directions[i];
    all[i] = {pick(d.weight_ih), pick(d.weight_hh), pick(d.bias_ih), pick(d.bias_hh)};
  }
  return all;
}

// Only weight_ih goes into a product over all frames.
auto values(const std::vector<RnnDirection>& directions) {
  auto all = views<kernels::In>(directions, [](const Var& v) { return v.value(); });
  for (size_t i = 0; i < directions.size(); ++i) all[i].weight_ih = directions[i].weight_ih.factor();
  return all;
}

std::array<kernels::WeightCache*, 2> input_caches(const Context& ctx, const std::vector<RnnDirection>& directions) {
  return {ctx.cache_for(directions.front().weight_ih), ctx.cache_for(directions.back().weight_ih)};
}

auto gradients(Stream& stream, const std::vector<RnnDirection>& directions) {
  const bool trained = std::any_of(directions.begin(), directions.end(), [](const RnnDirection& d) {
    return d.weight_ih.gradient().wanted() || d.weight_hh.gradient().wanted() || d.bias_ih.gradient().wanted() ||
           d.bias_hh.gradient().wanted();
  });
  return views<kernels::InOut>(directions,
                               [&](const Var& v) { return trained ? v.gradient().accumulator(stream) : Tensor(); });
}

}  // namespace

Var rnn(Context& ctx, const Var& x, RnnCell cell, const std::vector<RnnDirection>& directions, RnnOutput output,
        Storage storage) {
  const kernels::RnnShape shape = checked_shape(ctx, x, cell, directions, output);
  if (output == RnnOutput::final_state && storage != Storage::wide) fail("rnn: a final state stays in f32");
  offer_for_check(ctx, "rnn", rnn, x, cell, directions, output, storage);
  std::vector<Var> inputs;
  for (const RnnDirection& d : directions)
    inputs.insert(inputs.end(), {d.weight_ih, d.weight_hh, d.bias_ih, d.bias_hh});
  kernels::WeightCache* cache = ctx.tracks(inputs) ? nullptr : ctx.cache_for(directions[0].weight_hh);
  inputs.push_back(x);
  const auto saved = ctx.tracks(inputs) ? std::make_shared<kernels::Saved>() : nullptr;
  const LayoutPtr layout =
      output == RnnOutput::final_state ? make_layout(std::vector<int32_t>(x.layout()->count(), 1)) : x.layout();
  const Tensor y = ctx.empty({layout->total(), shape.output_width()}, storage);
  const Tensor narrow_y = ctx.empty_narrow_copy(y, storage);
  ctx.launch(kernels::RnnForward{.precision = ctx.precision(),
                                 .shape = shape,
                                 .layout = *x.layout(),
                                 .x = x.factor(),
                                 .weights = values(directions),
                                 .y = y,
                                 .saved = saved.get(),
                                 .cache = cache,
                                 .narrow_y = narrow_y,
                                 .input_caches = input_caches(ctx, directions)});
  const auto backward = [input = x.factor(), frames = x.layout(), to_x = x.gradient(), directions, shape, saved](
                            Context& c, const Tensor& dy) {
    const Tensor dx = to_x.blank(c.stream());
    c.launch(kernels::RnnBackward{.precision = c.precision(),
                                  .shape = shape,
                                  .layout = *frames,
                                  .x = input,
                                  .weights = values(directions),
                                  .saved = *saved,
                                  .dy = dy,
                                  .dx = dx,
                                  .dweights = gradients(c.stream(), directions),
                                  .input_caches = input_caches(c, directions)});
    to_x.add(c.stream(), dx);
  };
  return ctx.record(y, layout, inputs, backward).with_narrow_copy(narrow_y);
}

Var continue_rnn(Context& ctx, const Var& x, RnnCell cell, const RnnDirection& weights, const Tensor& state) {
  const kernels::RnnShape shape = checked_shape(ctx, x, cell, {weights}, RnnOutput::summed);
  require_on(ctx.stream().device(), "continue_rnn", state);
  require_shape("continue_rnn", "the state", state, {2, shape.hidden});
  if (x.layout()->count() != 1) fail("continue_rnn: a state is that of 1 sequence, not of {}", x.layout()->count());
  if (ctx.training()) fail("continue_rnn: it has no gradient, so it is only for inference");
  const Tensor y = ctx.empty({x.rows(), shape.hidden});
  ctx.launch(kernels::RnnForward{.precision = ctx.precision(),
                                 .shape = shape,
                                 .layout = *x.layout(),
                                 .x = x.factor(),
                                 .weights = values({weights}),
                                 .y = y,
                                 .cache = ctx.cache_for(weights.weight_hh),
                                 .carried = state,
                                 .input_caches = input_caches(ctx, {weights})});
  return Var(y, x.layout());
}

std::vector<RnnDirection> stand_in(StandIns& make, const std::vector<RnnDirection>& directions) {
  std::vector<RnnDirection> made;
  made.reserve(directions.size());
  for (const RnnDirection& d : directions)
    made.push_back({make.like(d.weight_ih), make.like(d.weight_hh), make.like(d.bias_ih), make.like(d.bias_hh)});
  return made;
}

}  // namespace ds
