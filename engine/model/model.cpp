#include "engine/model/model.h"

#include <algorithm>
#include <cmath>

#include "data/text/written_form.h"

namespace ds {

namespace {

// Networks carry on a little past the lengths that they have met, and attention's cost grows with the square.
constexpr double kPieceStretch = 1.5, kShortestPiece = 5, kLongestPiece = 30, kPieceIfUnknown = 20;

NetworkEnds ends_of(const data::FeatureExtractor& features, const std::optional<data::Labels>& labels) {
  if (!labels) return {.feature_width = features.width()};
  return {.feature_width = features.width(),
          .classes = labels->size(),
          .blank = labels->blank(),
          .start = labels->start(),
          .end = labels->end(),
          .label_counts = labels->spec().counts,
          .labels = &*labels};
}

// Labels that can write any prose say nothing of how references are written.
Settings usual_scoring(const Model& model) {
  data::TextRules rules = data::written_form(model.labels());
  if (!model.writes_prose() || model.labels().spec().units == data::Units::phones) return settings_of(rules);
  if (rules.letter_case == data::TextCase::keep) rules.letter_case = data::TextCase::lower;
  rules.remove_punctuation = rules.remove_hyphens = true;
  return settings_of(rules);
}

}  // namespace

Model::Model(Architecture& architecture, const data::FeatureOptions& features, std::optional<data::Labels> labels,
             Settings decoding, AdapterOptions adapters)
    : job_(architecture.job()),
      writes_prose_(architecture.writes_prose()),
      architecture_name_(architecture.name()),
      why_no_labels_(architecture.why_no_labels()),
      architecture_settings_(settings_of<Architecture&>(architecture)),
      features_(features),
      labels_(std::move(labels)),
      decoding_(std::move(decoding)),
      adapters_(std::move(adapters)),
      network_(architecture.build(Scope(parameters_, adapters_.rank, adapters_.scale()), ends_of(features_, labels_))) {
}

const data::Labels& Model::labels() const {
  if (!labels_) throw Error(why_no_labels_);
  return *labels_;
}

double Model::familiar_clip_seconds() const {
  return longest_clip_seconds_ > 0 ? longest_clip_seconds_ : kPieceIfUnknown / kPieceStretch;
}

double Model::piece_seconds() const {
  if (window_seconds() > 0) return window_seconds();
  return std::clamp(kPieceStretch * familiar_clip_seconds(), kShortestPiece, kLongestPiece);
}

double Model::frame_seconds() const {
  constexpr int32_t kMany = 1 << 22;  // so that what a network loses at the edges does not count
  const int32_t frames = network_->window_frames() > 0 ? network_->window_frames() : kMany;
  return features_.frame_seconds() *
         std::round(static_cast<double>(frames) / std::max(network_->output_frames(frames), 1));
}

Context Model::context(Stream& stream, Mode mode, std::vector<RandomKey> sequence_keys) const {
  parameters_.require_files_unchanged();
  return {stream, mode, std::move(sequence_keys), precision()};
}

NetworkOutput Model::forward(Context& ctx, const data::Batch& batch, const Targets* targets,
                             const kernels::Prefetched* prefetched) const {
  if (ctx.precision() != precision())
    fail("a model in {} was run in {}", name_of(precision()), name_of(ctx.precision()));
  const LayoutPtr layout = make_layout(batch.frames);
  const Tensor features = ctx.empty({layout->total(), features_.width()});
  if (prefetched != nullptr) {
    prefetched->copy_to(kernels::Out(features).data);
  } else {
    features.upload(ctx.stream(), batch.features);
  }
  NetworkOutput output = network_->forward(ctx, Var(features, layout), targets);
  for (int32_t i = 0; i < layout->count(); ++i) {
    const int32_t promised = network_->output_frames(layout->length(i));
    const int32_t given = output.encoded.layout()->length(i);
    if (given != promised)
      fail("{} gave {} output frames for {} input frames, but promised {}", architecture_name_, given,
           layout->length(i), promised);
  }
  return output;
}

data::TextRules scoring_rules(const Model& model, const Settings& given) {
  const auto stored = overlay<data::TextRules>(usual_scoring(model), model.scoring());
  return overlay<data::TextRules>(settings_of(stored), given);
}

Settings scoring_options(const Model& model, const Settings& given) {
  const Settings written = usual_scoring(model);
  Settings chosen = settings_of(scoring_rules(model, given));
  std::erase_if(chosen, [&](const auto& option) { return written.at(option.first) == option.second; });
  return chosen;
}

Targets targets_of(const data::Batch& batch) { return {make_layout(batch.target_lengths), batch.targets}; }

}  // namespace ds
