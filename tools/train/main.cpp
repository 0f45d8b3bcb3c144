#include <fmt/format.h>

#include <limits>

#include "engine/decode/decode.h"
#include "engine/train/train.h"
#include "models/import/open_model.h"
#include "models/registry.h"
#include "tools/cli/compute.h"
#include "tools/cli/console.h"
#include "tools/cli/program.h"
#include "tools/cli/recipe.h"
#include "tools/train/console_observer.h"
#include "tools/train/signals.h"

namespace ds::cli {
namespace {

void print_models(const std::vector<SavedModel>& models) {
  for (const SavedModel& model : models) {
    print_result(fmt::format("model: {} ({})\n", model.path.string(), model.origin));
    for (const std::string& line : model.validation) print_result(fmt::format("validation: {}\n", printable(line)));
  }
}

// The options that decide which other options there are, and their defaults.
class Preamble {
 public:
  explicit Preamble(const CommandLine& command_line) {
    for (const std::string& path : command_line.peek_all("config")) recipes_.push_back(Recipe::read(path));
    const auto peek = [&](const std::string& name) {
      std::optional<std::string> value;
      for (const Recipe& recipe : recipes_) value = recipe.peek(name) ? recipe.peek(name) : value;
      return command_line.peek(name) ? command_line.peek(name) : value;
    };
    finetune_from_ = peek("finetune-from").value_or("");
    const auto open = [this](Stream& stream) { return open_model(finetune_from_, stream, {.warn = warn}); };
    if (!finetune_from_.empty()) origin_ = std::make_unique<Origin>(finetune_from_, open);
    const std::string implied = origin_ ? origin_->model().architecture_name() : architecture_names().front();
    arch_ = peek("arch").value_or(implied);
    if (origin_ && arch_ != implied)
      fail<UsageError>("--arch is {}, but {} is a model of --arch {}", arch_, finetune_from_, implied);
  }

  const std::string& arch() const { return arch_; }
  Origin* origin() const { return origin_.get(); }

  void describe(OptionList& list) {
    list.add("config", config_,
             "A YAML recipe whose keys are option names; later ones and the command line override it");
    list.add(
        "arch", arch_,
        fmt::format("The kind of model, which decides the other options: {}", fmt::join(architecture_names(), ", ")));
    list.add("finetune-from", finetune_from_,
             "Start from this model's weights, sizes, features, labels and text rules, with a fresh optimiser");
  }

  void apply_recipes(OptionList& list) const {
    for (const Recipe& recipe : recipes_) recipe.apply(list);
  }

  void apply_defaults(const Architecture& architecture, const TrainSettings& settings, OptionList& list) const {
    if (origin_) list.apply_defaults(origin_->model().architecture_settings());
    // This runs again once the command line is read, and must then take back a search that no longer suits.
    if (architecture.job() == Job::recognition) list.apply_defaults(settings_of(DecodeOptions()));
    list.apply_defaults(architecture.defaults());
    list.apply_defaults({{"lr", fmt::format("{}", settings.usual_lr())}});
    if (origin_) inherit(origin_->model(), architecture, list);
    const data::FeatureKind kind = settings.features.kind;
    if (!origin_ || origin_->model().features().options().kind != kind) {
      list.apply_defaults({{"window-size", fmt::format("{}", data::usual_window_size(kind))}});
      if (kind == data::FeatureKind::nemo_mel) list.apply_defaults({{"normalize", "band"}});
    }
  }

 private:
  static void inherit(const Model& model, const Architecture& architecture, OptionList& list) {
    list.apply_defaults(settings_of(model.features().options()));
    if (model.has_labels()) list.apply_defaults(settings_of(model.labels().spec().text));
    if (model.network().has_ctc() == architecture.trains_ctc() &&
        model.network().has_decoder() == architecture.trains_decoder())
      list.apply_defaults(model.decoding());
  }

  std::vector<Recipe> recipes_;
  std::string config_, arch_, finetune_from_;
  std::unique_ptr<Origin> origin_;
};

void run(const CommandLine& command_line) {
  Preamble preamble(command_line);
  const std::unique_ptr<Architecture> architecture = make_architecture(preamble.arch());
  const std::unique_ptr<Task> task = make_task(architecture->job());
  TrainOptions options;
  ComputeOptions hardware;

  OptionList list;
  preamble.describe(list);
  options.describe(list);
  task->describe(list);
  list.group("Network (" + preamble.arch() + ")");
  architecture->describe(list);
  hardware.describe(list);
  preamble.apply_recipes(list);
  preamble.apply_defaults(*architecture, options.settings, list);
  if (!command_line.parse(list, "Trains a speech recogniser or a diarizer.")) return;
  preamble.apply_defaults(*architecture, options.settings, list);  // some depend on other options

  if (options.train_manifests.empty()) fail<UsageError>("--train-manifest is required");
  if (options.settings.criterion == Criterion::accuracy && !architecture->trains_decoder())
    fail<UsageError>("--criterion acc needs a model with an attention decoder; give --criterion error or loss");
  if (options.settings.max_steps > 0 && !list.at("epochs").given())
    options.settings.epochs = std::numeric_limits<int>::max();

  // The command line's way to size batches replaces a recipe's.
  options.settings.batches.keep_chosen_rules(
      [&](const std::string& name) { return command_line.peek(name).has_value(); });

  catch_stop_signals();
  const Compute compute(hardware);
  const auto observer = compute.leads() ? std::make_unique<ConsoleObserver>() : std::make_unique<TrainingObserver>();
  list.warn_about_unused(observer->warner());
  if (!architecture->trains_decoder()) warn_about_lone_ctc(list.given_settings(), observer->warner());
  Origin* origin = preamble.origin();
  task->read(options, *architecture, origin != nullptr ? &origin->model() : nullptr, compute.threads(), *observer);
  const TrainingJob job{.architecture = *architecture,
                        .options = options,
                        .task = *task,
                        .origin = origin,
                        .stop_requested = stop_signalled};
  compute.run(
      [&](Communicator& ranks, const std::string& devices) { print_models(train(ranks, job, devices, *observer)); });
}

}  // namespace
}  // namespace ds::cli

int main(int argc, char** argv) { return ds::cli::run_program("dsengine-train", argc, argv, ds::cli::run); }
