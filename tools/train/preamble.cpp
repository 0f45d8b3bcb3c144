#include "tools/train/preamble.h"

#include <fmt/format.h>

#include "engine/train/run/options.h"
#include "engine/train/save_folder/run_folder.h"
#include "hub/hub.h"
#include "models/open/open_model.h"
#include "models/registry.h"
#include "tools/cli/console.h"
#include "tools/cli/download.h"
#include "tools/cli/recipe.h"

namespace ds::cli {

std::string default_save_folder(const std::filesystem::path& model_path) {
  return model_path.has_extension() ? (model_path.parent_path() / model_path.stem()).string()
                                    : TrainOptions().save_folder;
}

Preamble::Preamble(const Invocation& invocation)
    : finetune_from_(invocation.peek("finetune-from").value_or("")),
      save_folder_(
          invocation.peek("save-folder").value_or(default_save_folder(invocation.peek("model-path").value_or("")))) {
  open_origin();
  const std::string implied = origin_ ? origin_->model().architecture_name()
                                      : invocation.implied_architecture().value_or(architecture_names().front());
  arch_ = invocation.peek("arch").value_or(implied);
  require_same_architecture();
}

void Preamble::open_origin() {
  if (origin_ || finetune_from_.empty()) return;
  // A branch on the hub may have moved since the run began. A file that has changed is another run's start.
  std::error_code absent;
  const bool takes_own_copy = (hub::is_hub_name(finetune_from_) || !std::filesystem::exists(finetune_from_, absent)) &&
                              RunFolder::peek(save_folder_) && has_starting_model(save_folder_, finetune_from_);
  const std::string path = takes_own_copy ? starting_model_path(save_folder_).string() : fetch_model(finetune_from_);
  origin_ = std::make_unique<Origin>(finetune_from_, path,
                                     [path](Stream& stream) { return open_model(path, stream, {.warn = warn}); });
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

}  // namespace ds::cli
