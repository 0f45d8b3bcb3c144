#include "tools/train/preamble.h"

#include <fmt/format.h>

#include "engine/decode/decode.h"
#include "models/import/open_model.h"
#include "models/registry.h"
#include "tools/cli/console.h"
#include "tools/cli/download.h"
#include "tools/cli/recipe.h"

namespace ds::cli {
namespace {

void inherit(const Model& model, const Architecture& architecture, OptionList& list) {
  list.apply_defaults(settings_of(model.features().options()));
  if (model.has_labels()) list.apply_defaults(settings_of(model.labels().spec().text));
  if (model.network().has_ctc() == architecture.trains_ctc() &&
      model.network().has_decoder() == architecture.trains_decoder())
    list.apply_defaults(model.decoding());
}

}  // namespace

Preamble::Preamble(const Invocation& invocation)
    : invocation_(invocation), finetune_from_(invocation.peek("finetune-from").value_or("")) {
  open_origin();
  const std::string implied = origin_ ? origin_->model().architecture_name()
                                      : invocation.implied_architecture().value_or(architecture_names().front());
  arch_ = invocation.peek("arch").value_or(implied);
  require_same_architecture();
}

void Preamble::open_origin() {
  if (origin_ || finetune_from_.empty()) return;
  const std::string path = fetch_model(finetune_from_);
  origin_ = std::make_unique<Origin>(path, [path](Stream& stream) { return open_model(path, stream, {.warn = warn}); });
}

void Preamble::open_late_origin() {
  open_origin();
  require_same_architecture();
}

void Preamble::require_same_architecture() const {
  if (!origin_ || arch_ == origin_->model().architecture_name()) return;
  fail<UsageError>("--arch is {}, but {} is a model of --arch {}", arch_, finetune_from_,
                   origin_->model().architecture_name());
}

void Preamble::describe(OptionList& list) {
  describe_recipes(list, config_);
  list.add(
      "arch", arch_,
      fmt::format("The kind of model, which decides the other options: {}", fmt::join(architecture_names(), ", ")));
  list.add("finetune-from", finetune_from_,
           "Start from this model's weights, sizes, features, labels and text rules, with a fresh optimiser");
}

void Preamble::apply_defaults(const Architecture& architecture, const TrainSettings& settings, OptionList& list) const {
  // The second time, this must take back a search that no longer suits.
  if (architecture.job() == Job::recognition) list.apply_defaults(settings_of(DecodeOptions()));
  if (origin_) list.apply_defaults(origin_->model().architecture_settings());
  list.apply_defaults(architecture.defaults());
  Settings of_peer = invocation_.defaults();
  if (origin_)
    std::erase_if(of_peer, [&](const auto& s) { return origin_->model().architecture_settings().contains(s.first); });
  list.apply_defaults(of_peer);
  if (!of_peer.contains("lr")) list.apply_defaults({{"lr", fmt::format("{}", settings.usual_lr())}});
  if (origin_) inherit(origin_->model(), architecture, list);
  const data::FeatureKind kind = settings.features.kind;
  if (!origin_ || origin_->model().features().options().kind != kind) {
    list.apply_defaults({{"window-size", fmt::format("{}", data::usual_window_size(kind))}});
    if (kind == data::FeatureKind::nemo_mel) list.apply_defaults({{"normalize", "band"}});
  }
}

}  // namespace ds::cli
