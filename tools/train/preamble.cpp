#include "tools/train/preamble.h"

#include <fmt/format.h>

#include "models/open/open_model.h"
#include "models/registry.h"
#include "tools/cli/console.h"
#include "tools/cli/download.h"
#include "tools/cli/recipe.h"

namespace ds::cli {

Preamble::Preamble(const Invocation& invocation) : finetune_from_(invocation.peek("finetune-from").value_or("")) {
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

}  // namespace ds::cli
