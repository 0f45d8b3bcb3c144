#include <fmt/format.h>

#include <atomic>
#include <limits>
#include <optional>

#include "common/outputs.h"
#include "engine/train/save_folder/event_log.h"
#include "engine/train/step/step.h"
#include "engine/train/tasks/make_task.h"
#include "engine/train/train.h"
#include "models/open/peft.h"
#include "models/registry.h"
#include "tools/cli/compute.h"
#include "tools/cli/console.h"
#include "tools/cli/download.h"
#include "tools/cli/program.h"
#include "tools/cli/recipe.h"
#include "tools/train/console_observer.h"
#include "tools/train/defaults.h"
#include "tools/train/model_copy.h"
#include "tools/train/preamble.h"
#include "tools/train/signals.h"
#include "tools/train/spoken_language.h"

namespace ds::cli {
namespace {

void print_models(const std::vector<SavedModel>& models) {
  for (const SavedModel& model : models) {
    print_result(fmt::format("model: {} ({})\n", model.path.string(), model.origin));
    for (const std::string& line : model.validation) print_result(fmt::format("validation: {}\n", printable(line)));
  }
}

// RunFolder decides whether these are the run's. Here they are only kept apart from the inputs and the other outputs.
void add_files_of_run(const std::filesystem::path& folder) {
  for (const char* name : {"run.json", "model.safetensors", "averaged.safetensors", "metrics.jsonl", "progress.jsonl"})
    outputs::add({.name = "--save-folder", .path = folder / name, .kind = outputs::Kind::updated});
  for (const char* name : {"report.html", "train-text.txt", "held-out-ids.txt"}) {
    std::error_code absent;
    outputs::add({.name = "--save-folder",
                  .path = folder / name,
                  .kind = std::filesystem::exists(folder / name, absent) ? outputs::Kind::file : outputs::Kind::updated,
                  .is_own = [](const std::filesystem::path&) { return true; }});
  }
  for (const std::filesystem::path& events : own_event_files(folder))
    outputs::add(
        {.name = "--save-folder", .path = events, .is_own = [](const std::filesystem::path&) { return true; }});
}

bool has_no_steps_left(const RunRecord& stored, const Settings& given) {
  const auto is_as_before = [&](const char* name) {
    return !given.contains(name) || given.at(name) == stored.identity.settings.at(name);
  };
  return !stored.results.empty() && is_as_before("epochs") && is_as_before("max-steps");
}

// In the first process, which alone need see the save folder. Returns the record of the run there, or "".
std::string claim_outputs(const TrainOptions& options, const std::string& model_path, std::optional<ModelCopy>& copy) {
  const std::optional<RunRecord> stored = RunFolder::peek(options.save_folder);
  for (const auto& manifests : {options.train_manifests, options.val_manifests}) {
    for (const std::string& manifest : manifests) outputs::note_input(manifest);
  }
  add_files_of_run(options.save_folder);
  if (!model_path.empty())
    copy.emplace(model_path, options.save_folder, stored && has_no_steps_left(*stored, options.given));
  return RunFolder::peek_text(options.save_folder);
}

void follow_stored_run(const std::string& record, TrainOptions& options, OptionList& list, Compute& compute,
                       TrainingObserver& observer) {
  const RunRecord stored = RunRecord::parse(record, options.save_folder);
  if (const auto precision = precision_named(stored.identity.settings.at("precision")))
    compute.keep_precision_if_auto(*precision);
  options.scoring = stored.own_scoring();
  options.settled_split = [record, folder = options.save_folder](const data::Corpus& rows) {
    return RunRecord::parse(record, folder, {.rows_to_split = &rows}).split;
  };
  if (const std::string kept = apply_defaults_of_run(stored, list); !kept.empty())
    observer.note(fmt::format("the run in {} keeps its own{}", options.save_folder, kept));
}

void run(const CommandLine& command_line) {
  Invocation invocation(command_line, kTrain, read_recipes(command_line));
  Preamble preamble(invocation);
  const std::unique_ptr<Architecture> architecture = make_architecture(preamble.arch());
  const std::unique_ptr<Task> task = make_task(*architecture);
  TrainOptions options;
  ComputeOptions hardware;
  std::string model_path;

  OptionList list;
  preamble.describe(list);
  options.describe(list);
  list.group("Memory");
  options.settings.step.describe_sharding(list);
  list.group("Files");
  list.add("model-path", model_path, "Also copy the best model here; less its extension, the default --save-folder");
  task->describe(list);
  list.group("Network (" + preamble.arch() + ")");
  architecture->describe(list);
  hardware.describe(list);
  list.at("freeze-statistics").only_with("--finetune-from", [&] { return preamble.origin() != nullptr; });
  invocation.translate(list, preamble.arch());
  preamble.open_late_origin();
  Origin* origin = preamble.origin();

  const auto settle_defaults = [&] {
    apply_defaults({invocation, *architecture, *task, options.settings, origin != nullptr ? &origin->model() : nullptr},
                   list);
    if (!invocation.defaults().contains("save-folder"))
      list.apply_defaults({{"save-folder", default_save_folder(model_path)}});
    invocation.adjust();
    if (options.settings.max_steps > 0 && !list.at("epochs").given())
      list.at("epochs").set(std::to_string(std::numeric_limits<int>::max()));
    // The command line's way to size batches replaces a recipe's.
    options.settings.batches.keep_chosen_rules([&](const std::string& name) { return invocation.typed(name); });
  };
  const auto settle_for_help = [&] {
    settle_defaults();
    if (const std::optional<RunRecord> stored = RunFolder::peek(options.save_folder))
      apply_defaults_of_run(*stored, list);
  };
  if (!invocation.parse(list, "Trains a speech recogniser or a diarizer.", nullptr, settle_for_help)) return;
  settle_defaults();
  options.given = list.given_settings();
  if (origin != nullptr) options.settings.adapters.base = name_as_peft_base(origin->name(), origin->location());

  for (const char* output : {"model-path", "save-folder"})
    require_local_output(fmt::format("--{}", output), list.at(output).text(),
                         "To start from it, give --finetune-from.");
  if (options.train_manifests.empty()) fail<UsageError>("--train-manifest is required");
  if (options.settings.criterion == Criterion::accuracy && !architecture->reports_accuracy())
    fail<UsageError>("--criterion acc needs a model with an attention decoder; give --criterion error or loss");

  Compute compute(hardware, Mode::training);
  for (const Device device : compute.devices()) require_trainable(device, compute.precision());
  const auto observer = compute.leads() ? std::make_unique<ConsoleObserver>() : std::make_unique<TrainingObserver>();
  std::optional<ModelCopy> copy;
  if (compute.leads()) invocation.print_notices();
  const std::string stored = compute.from_first_process([&] {
    std::string record = compute.leads() ? claim_outputs(options, model_path, copy) : "";
    outputs::check_all();
    return record;
  });
  if (!stored.empty()) follow_stored_run(stored, options, list, compute, *observer);
  list.warn_about_unused(observer->warner());
  task->read(options, *architecture, origin != nullptr ? &origin->model() : nullptr, compute.threads(), *observer);
  // A model that was fine-tuned on one language may now be meant for another.
  const bool inherits_language = stored.empty() && !options.given.contains("language");
  if (const std::string of_rows = task->language_of_rows(); !of_rows.empty()) {
    if (inherits_language || list.at("language").text() == "auto") list.at("language").set(of_rows);
  } else if (list.contains("language") && (list.at("language").text() == "auto" || inherits_language) &&
             origin != nullptr) {
    if (const std::string code = spoken_language(origin->location(), task->training_set(), compute.threads());
        !code.empty()) {
      list.at("language").set(code);
      observer->note(fmt::format("language: {}, as the starting model hears it; --language chooses another", code));
    }
  }
  const TrainingJob job{.architecture = *architecture,
                        .options = options,
                        .task = *task,
                        .origin = origin,
                        .precision = compute.precision(),
                        .host_budget = {compute.host_memory_bytes(), compute.cpu_ranks()},
                        .stop_signal = stop_signal};
  // Reading the data may take hours and leaves nothing to save, so until here a signal ends the process at once.
  catch_stop_signals();
  std::atomic<int> stopped_by = 0;
  compute.run([&](Communicator& ranks, const std::string& devices) {
    if (ranks.rank() == 0) outputs::check_all();  // the files that the manifests name are known now
    const TrainingOutcome outcome = train(ranks, job, devices, *observer);
    print_models(outcome.models);
    stopped_by = outcome.stop_signal;
  });
  // As a shell reports a program that the signal ended, so that `train && deploy` does not deploy.
  if (stopped_by != 0) throw Exit(128 + stopped_by);
  if (copy) copy->update();
}

}  // namespace
}  // namespace ds::cli

int main(int argc, char** argv) { return ds::cli::run_program("dsengine-train", argc, argv, ds::cli::run); }
