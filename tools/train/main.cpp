#include <fmt/format.h>

#include <limits>

#include "engine/train/trainer.h"
#include "models/registry.h"
#include "tools/cli/compute.h"
#include "tools/cli/console.h"
#include "tools/cli/program.h"
#include "tools/cli/recipe.h"
#include "tools/cli/scores.h"
#include "tools/train/console_observer.h"

namespace ds::cli {
namespace {

void print_outcome(const TrainingOutcome& outcome) {
  if (outcome.finished_before) note("this run has already finished");
  std::string text = fmt::format("model: {} (step {})\n", outcome.model_path.string(), outcome.model_step);
  if (outcome.errors) text += fmt::format("validation: {}\n", headline(*outcome.errors));
  print_result(text);
}

void run(const CommandLine& command_line) {
  std::string config = command_line.peek("config").value_or("");
  const Recipe recipe = config.empty() ? Recipe() : Recipe::read(config);
  std::string arch = command_line.peek("arch").value_or(recipe.peek("arch").value_or(architecture_names().front()));
  const std::unique_ptr<Architecture> architecture = make_architecture(arch);
  TrainOptions options;
  ComputeOptions compute;

  OptionList list;
  list.add("config", config, "A YAML recipe whose keys are option names; the command line overrides it");
  list.add("arch", arch, fmt::format("The kind of model: {}", fmt::join(architecture_names(), ", ")));
  options.describe(list);
  list.group("Network (" + arch + ")");
  architecture->describe(list);
  compute.describe(list);
  recipe.apply(list);
  if (!command_line.parse(list, "Trains a speech recogniser from recordings and their transcripts.")) return;

  if (options.train_manifests.empty()) fail<UsageError>("--train-manifest is required");
  if (options.settings.max_steps > 0 && !list.at("epochs").given())
    options.settings.epochs = std::numeric_limits<int>::max();
  list.warn_about_unused(warn);
  const std::unique_ptr<Stream> stream = compute.open();
  ConsoleObserver observer;
  print_outcome(train(*stream, *architecture, options, compute.threads, observer));
}

}  // namespace
}  // namespace ds::cli

int main(int argc, char** argv) { return ds::cli::run_program("dsengine-train", argc, argv, ds::cli::run); }
