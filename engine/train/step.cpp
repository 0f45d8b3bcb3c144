#include "engine/train/step.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ds {

void StepOptions::describe(OptionList& list) {
  optimizer.describe(list);
  list.add_choice("loss-reduction", reduction, {"mean", "sum"}, "How the losses of a batch's utterances are combined");
}

TrainStep::TrainStep(Stream& stream, Model& model, const StepOptions& options)
    : stream_(stream),
      model_(model),
      reduction_(options.reduction),
      optimizer_(stream, model.parameters(), options.optimizer),
      statistics_before_(Tensor::empty(stream, model.parameters().statistics().shape())) {}

StepResult TrainStep::operator()(const data::Batch& batch, double lr, RandomKey key) {
  const ParameterStore& parameters = model_.parameters();
  parameters.gradients().zero(stream_);
  statistics_before_.copy_from(stream_, parameters.statistics());

  std::vector<RandomKey> keys;
  keys.reserve(batch.indices.size());
  for (const int64_t index : batch.indices) keys.push_back(key / index);
  Context ctx(stream_, Mode::training, std::move(keys));
  const Targets targets{make_layout(batch.target_lengths), batch.targets};
  const Var losses = model_.forward(ctx, batch, &targets).losses;
  const double scale = reduction_ == LossReduction::mean ? 1.0 / std::max(targets.layout->count(), 1) : 1.0;
  ctx.backward(losses, static_cast<float>(scale));

  double squared_norm = 0;
  optimizer_.squared_gradient_norm().download<double>(stream_, {&squared_norm, 1});
  const std::vector<float> host_losses = losses.value().to_host(stream_);

  StepResult result{.loss = scale * std::accumulate(host_losses.begin(), host_losses.end(), 0.0),
                    .gradient_norm = std::sqrt(squared_norm)};
  result.applied = std::isfinite(result.loss) && std::isfinite(result.gradient_norm);
  if (result.applied) {
    optimizer_.update(lr, result.gradient_norm);
  } else {
    parameters.statistics().copy_from(stream_, statistics_before_);
  }
  return result;
}

}  // namespace ds
