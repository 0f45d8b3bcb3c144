#include <fmt/format.h>

#include <limits>
#include <optional>

#include "engine/decode/decode.h"
#include "engine/train/step.h"
#include "engine/train/train.h"
#include "models/registry.h"
#include "tools/cli/compute.h"
#include "tools/cli/console.h"
#include "tools/cli/program.h"
#include "tools/cli/recipe.h"
#include "tools/train/console_observer.h"
#include "tools/train/model_copy.h"
#include "tools/train/preamble.h"
#include "tools/train/signals.h"

namespace ds::cli {
namespace {

void print_models(const std::vector<SavedModel>& models) {
  for (const SavedModel& model : models) {
    print_result(fmt::format("model: {} ({})\n", model.path.string(), model.origin));
    for (const std::string& line : model.validation) print_result(fmt::format("validation: {}\n", printable(line)));
  }
}

void run(const CommandLine& command_line) {
  Invocation invocation(command_line, kTrain, read_recipes(command_line));
  Preamble preamble(invocation);
  const std::unique_ptr<Architecture> architecture = make_architecture(preamble.arch());
  const std::unique_ptr<Task> task = make_task(architecture->job());
  TrainOptions options;
  ComputeOptions hardware;
  std::string model_path;

  OptionList list;
  preamble.describe(list);
  options.describe(list);
  list.group("Files");
  list.add("model-path", model_path, "Also copy the best model here; less its extension, the default --save-folder");
  task->describe(list);
  list.group("Network (" + preamble.arch() + ")");
  architecture->describe(list);
  hardware.describe(list);
  invocation.translate(list, preamble.arch());
  preamble.open_late_origin();
  preamble.apply_defaults(*architecture, options.settings, list);
  if (!invocation.parse(list, "Trains a speech recogniser or a diarizer.")) return;
  preamble.apply_defaults(*architecture, options.settings, list);
  if (const std::filesystem::path path = model_path;
      path.has_extension() && !invocation.defaults().contains("save-folder"))
    list.apply_defaults({{"save-folder", (path.parent_path() / path.stem()).string()}});
  invocation.adjust();

  if (options.train_manifests.empty()) fail<UsageError>("--train-manifest is required");
  if (options.settings.criterion == Criterion::accuracy && !architecture->trains_decoder())
    fail<UsageError>("--criterion acc needs a model with an attention decoder; give --criterion error or loss");
  if (options.settings.max_steps > 0 && !list.at("epochs").given())
    options.settings.epochs = std::numeric_limits<int>::max();

  // The command line's way to size batches replaces a recipe's.
  options.settings.batches.keep_chosen_rules([&](const std::string& name) { return invocation.typed(name); });

  catch_stop_signals();
  const Compute compute(hardware);
  for (const Device device : compute.devices()) require_trainable(device, hardware.precision);
  const auto observer = compute.leads() ? std::make_unique<ConsoleObserver>() : std::make_unique<TrainingObserver>();
  std::optional<ModelCopy> copy;
  if (compute.leads()) invocation.print_notices();
  if (compute.leads() && !model_path.empty()) copy.emplace(model_path, options.save_folder);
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
  if (copy) copy->update();
}

}  // namespace
}  // namespace ds::cli

int main(int argc, char** argv) { return ds::cli::run_program("dsengine-train", argc, argv, ds::cli::run); }
