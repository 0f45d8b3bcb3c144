#include "engine/infer/model.h"

namespace ds {

Model::Model(Architecture& architecture, const data::FeatureOptions& features, data::Labels labels)
    : architecture_name_(architecture.name()),
      architecture_settings_(settings_of<Architecture&>(architecture)),
      features_(features),
      labels_(std::move(labels)),
      network_(architecture.build(
          Scope(parameters_),
          {.feature_width = features_.width(), .classes = labels_.size(), .blank = labels_.blank()})) {}

NetworkOutput Model::forward(Context& ctx, const data::Batch& batch, const Targets* targets) const {
  const LayoutPtr layout = make_layout(batch.frames);
  const Var features(Tensor::from_host(ctx.stream(), {layout->total(), features_.width()}, batch.features), layout);
  NetworkOutput output = network_->forward(ctx, features, targets);
  for (int32_t i = 0; i < layout->count(); ++i) {
    const int32_t promised = network_->output_frames(layout->length(i));
    const int32_t given = output.log_probs.layout()->length(i);
    if (given != promised)
      fail("{} gave {} output frames for {} input frames, but promised {}", architecture_name_, given,
           layout->length(i), promised);
  }
  return output;
}

}  // namespace ds
