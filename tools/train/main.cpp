#include <fmt/format.h>

#include <limits>

#include "engine/train/train.h"
#include "models/registry.h"
#include "tools/cli/compute.h"
#include "tools/cli/console.h"
#include "tools/cli/program.h"
#include "tools/cli/recipe.h"
#include "tools/cli/scores.h"
#include "tools/train/console_observer.h"
#include "tools/train/signals.h"

namespace ds::cli {
namespace {

void print_models(const std::vector<SavedModel>& models) {
  for (const SavedModel& model : models) {
    print_result(fmt::format("model: {} ({})\n", model.path.string(), model.origin));
    if (model.errors) print_result(fmt::format("validation: {}\n", headline(*model.errors)));
  }
}

void run(const CommandLine& command_line) {
  std::vector<Recipe> recipes;
  std::string config, arch = architecture_names().front();
  for (const std::string& path : command_line.peek_all("config"))
    arch = recipes.emplace_back(Recipe::read(path)).peek("arch").value_or(arch);
  arch = command_line.peek("arch").value_or(arch);
  const std::unique_ptr<Architecture> architecture = make_architecture(arch);
  TrainOptions options;
  ComputeOptions hardware;

  OptionList list;
  list.add("config", config, "A YAML recipe whose keys are option names; later ones and the command line override it");
  list.add("arch", arch, fmt::format("The kind of model: {}", fmt::join(architecture_names(), ", ")));
  options.describe(list);
  list.group("Network (" + arch + ")");
  architecture->describe(list);
  hardware.describe(list);
  for (const Recipe& recipe : recipes) recipe.apply(list);
  if (!command_line.parse(list, "Trains a speech recogniser from recordings and their transcripts.")) return;

  if (options.train_manifests.empty()) fail<UsageError>("--train-manifest is required");
  if (options.settings.max_steps > 0 && !list.at("epochs").given())
    options.settings.epochs = std::numeric_limits<int>::max();

  // The two are alternatives, so the command line's choice replaces a recipe's.
  if (command_line.peek("batch-size") && !command_line.peek("batch-seconds"))
    options.settings.batches.batch_seconds = 0;

  catch_stop_signals();
  const Compute compute(hardware);
  const auto observer = compute.leads() ? std::make_unique<ConsoleObserver>() : std::make_unique<TrainingObserver>();
  list.warn_about_unused(observer->warner());
  const TrainingData data = read_training_data(options, *architecture, compute.threads(), *observer);
  const TrainingJob job{
      .architecture = *architecture, .options = options, .data = data, .stop_requested = stop_signalled};
  compute.run([&](Communicator& ranks) { print_models(train(ranks, job, *observer)); });
}

}  // namespace
}  // namespace ds::cli

int main(int argc, char** argv) { return ds::cli::run_program("dsengine-train", argc, argv, ds::cli::run); }
