// A run from start to end: agreeing on it, resuming it and closing it. The steps between are the Trainer's.
#include "engine/train/train.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/strings.h"
#include "engine/runner/agreement.h"
#include "engine/runner/message.h"
#include "engine/train/memory_check.h"
#include "engine/train/resumed_kernels.h"
#include "engine/train/step/freezing.h"
#include "engine/train/trainer.h"

namespace ds {
namespace {

RunInputs inputs_of(const TrainingJob& job) {
  RunInputs inputs{.training_set = &job.task.training_set()};
  for (const ValidationSet& set : job.task.validation_sets()) inputs.validation_sets.push_back(set.corpus);
  if (job.origin != nullptr) {
    inputs.origin_path = job.origin->location();
    inputs.origin_fingerprint = job.origin->fingerprint();
  }
  return inputs;
}

void add_sets(const std::string& role, const std::vector<const data::Corpus*>& sets, Fingerprints& all) {
  std::vector<Fingerprint>& rows = all[role + " set"];
  std::vector<Fingerprint>& audio = all[role + " audio"];
  for (const data::Corpus* set : sets) {
    rows.push_back(Fingerprint::of(set->fingerprint(), set->size()));
    audio.push_back(Fingerprint::of(set->content_fingerprint()));
  }
}

RunIdentity identity_of(const TrainingJob& job, const Model& model, const RunInputs& inputs) {
  RunIdentity identity = job.task.identity();
  Settings& settings = identity.settings;
  settings["val-fraction"] = fmt::format("{}", job.task.held_out_fraction());
  settings.merge(settings_of(job.options.settings));
  settings.merge(Settings(model.architecture_settings()));
  settings["arch"] = model.architecture_name();
  settings["max-skipped"] = fmt::format("{}", job.options.skips.most_share);
  settings["allow-empty-text"] = fmt::format("{}", job.options.skips.allows_empty_text);
  std::vector<Fingerprint>& first_weights = identity.model["first weights"];
  if (job.origin != nullptr) first_weights.push_back({inputs.origin_fingerprint});
  add_sets("training", {inputs.training_set}, identity.data);
  add_sets("validation", inputs.validation_sets, identity.data);
  return identity;
}

RunSize size_of(const TrainSettings& settings, const Task& task) {
  const data::Planner& planner = task.planner(task.training_set());
  const int64_t per_epoch = planner.batches();
  const int64_t steps = planned_steps(per_epoch, settings.epochs, settings.max_steps);
  return {.steps = steps,
          .epochs = (steps + per_epoch - 1) / per_epoch,
          .audio_seconds = planner.seconds() * static_cast<double>(steps) / static_cast<double>(per_epoch),
          .steps_per_epoch = per_epoch};
}

RunDescription agree_on_run(Communicator& ranks, const TrainingJob& job, const Model& model,
                            const std::string& devices) {
  const RunInputs inputs = inputs_of(job);
  RunIdentity identity = identity_of(job, model, inputs);
  identity.settings["precision"] = name_of(job.precision);
  Settings shared = settings_of(job.options.checkpoints);
  shared.merge(identity.as_text());
  shared["strict"] = fmt::format("{}", job.options.skips.strict);
  shared["rnn-method"] = name_of(ranks.stream().rnn_method());
  shared["shard-optimizer"] = fmt::format("{}", job.options.settings.step.shard_optimizer);
  require_agreement(ranks, shared);
  std::string summary =
      fmt::format("{}, {}", model.architecture_name(), counted(model.parameters().weight_count(), "parameter"));
  if (model.has_labels()) summary += ", " + counted(model.labels().size(), "label");
  std::set<std::string> given;
  for (const auto& [name, value] : job.options.given) given.insert(name);
  return {.model = summary,
          .devices = devices,
          .size = size_of(job.options.settings, job.task),
          .identity = identity,
          .given = given,
          .split = job.task.settled_split(),
          .inputs = inputs};
}

// What starts anew, such as the output layer for other labels, must still be learnt.
void freeze_what_is_adapted(const TrainingJob& job, Model& model) {
  if (job.origin == nullptr) fail<UsageError>("--lora-rank needs a model to adapt; give --finetune-from");
  const Model& origin = job.origin->model();
  const bool same_labels =
      origin.has_labels() && model.has_labels() && origin.labels().symbols() == model.labels().symbols();
  freeze_all_but_adapters(model, [&](const Parameter& parameter) {
    const bool is_tied_to_labels = parameter.rows_are_labels() || parameter.follows_labels();
    return job.origin->provides(parameter) && job.origin->has_rows_after_labels_of(parameter) &&
           (same_labels || !is_tied_to_labels);
  });
}

// Statistics that start anew must still be learnt.
void keep_statistics(const Origin& origin, ParameterStore& parameters, TrainingObserver& observer) {
  const auto is_kept = [&origin](const Parameter& parameter) {
    return parameter.role() == Parameter::Role::statistic && origin.provides(parameter);
  };
  if (std::none_of(parameters.all().begin(), parameters.all().end(), is_kept)) return;
  parameters.freeze(is_kept);
  observer.note("BatchNorm keeps that model's statistics");
}

// The schedule is a function of the run's length.
std::string describe_new_length(const TrainingJob& job, const Model& model, const RunSize& size, int64_t steps_before,
                                int64_t step) {
  const auto rate = [&](int64_t steps, int64_t at) {
    const Schedule schedule(job.options.settings.schedule, steps,
                            job.architecture.noam_width(model.features().width()));
    return schedule.lr(at, static_cast<int>(at / size.steps_per_epoch));
  };
  const std::string extension =
      fmt::format("{} the run from {} to {}", size.steps > steps_before ? "extending" : "shortening", steps_before,
                  counted(size.steps, "step"));
  if (rate(steps_before, step) == rate(size.steps, step)) return extension + "; the learning rate goes on as it was";
  return fmt::format(
      "{}; the schedule is now that of a run of this length, so the learning rate goes from {:.3g} to {:.3g}",
      extension, rate(steps_before, std::max<int64_t>(step - 1, 0)), rate(size.steps, step));
}

void introduce(const TrainingJob& job, const Model& model, TrainingObserver& observer) {
  const Origin* origin = job.origin;
  if (origin != nullptr && job.task.validation_sets().empty() && job.options.settings.val_fraction > 0) {
    observer.warn(
        "there is too little data to hold some out, so the last model is kept whether or not it is better. A "
        "--val-manifest would tell.");
  }
  if (origin != nullptr) observer.note(origin->describe_transfer(model));
  if (const std::string frozen = describe_frozen(model.parameters()); !frozen.empty()) observer.note(frozen);
  const std::string stuck = name_tensors(model.parameters(), [&](const Parameter& parameter) {
    return parameter.frozen() && !is_adapter(parameter.name()) && (origin == nullptr || !origin->provides(parameter));
  });
  if (!stuck.empty()) observer.warn("frozen at their first values, which no --finetune-from gave: " + stuck);
}

void load_first_weights(Stream& stream, const TrainingJob& job, Model& model) {
  const RandomKey key = RandomKey(job.options.settings.seed) / "weights";
  if (job.origin != nullptr) {
    job.origin->transfer(stream, model, key, job.precision);
  } else {
    model.parameters().initialise(stream, key, job.precision);
  }
}

// Brings every rank to the newest sound checkpoint, or else to the first weights.
TrainState restore(Communicator& ranks, Archivist* archivist, Model& model, SharedOptimizer& optimizer) {
  TrainingProgress found;
  optimizer.with_whole_model([&] {
    if (archivist != nullptr) found = archivist->resume(optimizer.local().moments().size()).value_or(found);
    found.state = TrainState::from_json(from_first_rank(ranks, found.state.to_json()));
    if (found.state.step > 0) broadcast_weights(ranks, model.parameters());
  });
  if (found.state.step > 0) {
    optimizer.load(found.moments);
    optimizer.local().set_updates(found.state.updates);
  }
  return found.state;
}

void advising_if_state_does_not_fit(const Communicator& ranks, const StepOptions& options,
                                    const std::function<void()>& allocate) try {
  allocate();
} catch (const OutOfMemory& error) {
  fail<OutOfMemory>(
      "the model, its gradient and the optimiser do not fit: {}. Use a smaller model{}, or raise any --memory-limit.",
      error.what(), ranks.size() > 1 && !options.shard_optimizer ? " or --shard-optimizer" : "");
}

void report_sharding(Communicator& ranks, TrainStep& step, const Model& model, TrainingObserver& observer) {
  if (ranks.size() == 1) return observer.warn("--shard-optimizer has no effect here: it needs several ranks");
  constexpr double kMiB = 1 << 20;
  const size_t most = std::ranges::max(from_each_rank(ranks, step.shared_optimizer().bytes()));
  const size_t whole = (step.optimizer().moments().size() + 1) * model.parameters().gradients().bytes();
  observer.note(fmt::format("optimiser: each of {} ranks holds {:.1f} of the {:.1f} MiB of moments and fp32 weights",
                            ranks.size(), static_cast<double>(most) / kMiB, static_cast<double>(whole) / kMiB));
}

std::vector<SavedModel> conclude(Communicator& ranks, const TrainingJob& job, Archivist* archivist, Model& model,
                                 Trainer& trainer) {
  const TrainState& state = trainer.state();
  std::vector<SavedModel> models;
  if (archivist != nullptr) {
    archivist->export_best(state);
    const std::string origin =
        state.best_step > 0 ? fmt::format("step {}", state.best_step) : "the starting model, which no step improved on";
    models.push_back({archivist->folder().model_path(), origin, state.best_summary});
  }
  if (job.options.settings.average_last > 0) {
    SavedModel mean;
    if (archivist != nullptr)
      mean = {archivist->folder().averaged_path(),
              "mean of " + counted(archivist->export_average(state.step), "epoch")};
    broadcast_weights(ranks, model.parameters());
    if (!job.task.validation_sets().empty()) mean.validation = trainer.validate().summary();
    if (archivist != nullptr) models.push_back(mean);
  }
  if (archivist != nullptr) archivist->finish(trainer.out_of_patience() ? "stopped early" : "finished", models);
  return models;
}

// The report must not go on saying "training", but failing to mend it must not hide the first failure.
void report_failure(Archivist* archivist, const std::exception& cause) {
  try {
    if (archivist != nullptr) archivist->log().write_report(fmt::format("failed: {}", cause.what()), /*live=*/false);
  } catch (const Error&) {
    return;
  }
}

}  // namespace

TrainingOutcome train(Communicator& ranks, const TrainingJob& job, const std::string& devices,
                      TrainingObserver& observer) {
  const TrainSettings& settings = job.options.settings;
  TrainingObserver nobody;
  TrainingObserver& audience = ranks.rank() == 0 ? observer : nobody;
  const std::unique_ptr<Model> owned = job.task.make_model(job.architecture);
  Model& model = *owned;
  if (settings.adapters.rank > 0) freeze_what_is_adapted(job, model);
  freeze(model.parameters(), settings.freeze);
  const RunDescription run = agree_on_run(ranks, job, model, devices);
  audience.note("model: " + run.model);
  introduce(job, model, audience);
  if (settings.freeze_statistics && job.origin != nullptr) keep_statistics(*job.origin, model.parameters(), audience);

  const auto reload = [&] { load_first_weights(ranks.stream(), job, model); };
  const auto archivist = ranks.rank() == 0
                             ? std::make_unique<Archivist>(job.options, run, ranks.stream(), model, reload, audience)
                             : nullptr;
  if (archivist) job.task.write_split(archivist->folder().path());
  if (from_first_rank(ranks, archivist && !archivist->folder().record().results.empty() ? 1 : 0) != 0) {
    audience.note("this run has already finished; raise --epochs or --max-steps to extend it");
    return {archivist ? archivist->folder().record().results : std::vector<SavedModel>()};
  }

  if (job.origin != nullptr && job.origin->stays_most_of(model.parameters())) {
    if (const CheckedFile* copy = archivist ? archivist->keep(job.origin->for_keeping()) : nullptr)
      job.origin->read_from(*copy);
    ranks.all_gather("");
  }
  const bool stays_plain = keep_kernels_of_run(ranks, archivist.get(), job.options.given);
  advising_if_state_does_not_fit(ranks, settings.step, [&] {
    model.parameters().keep_masters(ranks.stream());
    load_first_weights(ranks.stream(), job, model);
    model.parameters().enable_gradients(ranks.stream());
  });
  KernelChoice kernel_choice = settle_kernels(ranks, model, Mode::training, audience.warner());
  if (stays_plain)
    kernel_choice.remarks.emplace_back("as earlier in this run, but --gpu-kernels auto tries the fast ones");
  if (kernel_choice.on_gpu()) audience.note(kernel_choice.text());
  std::optional<TrainStep> step;
  advising_if_state_does_not_fit(ranks, settings.step, [&] { step.emplace(ranks, model, settings.step); });
  if (settings.step.shard_optimizer) report_sharding(ranks, *step, model, audience);
  ranks.all_gather("");  // the check measures the process, with all its ranks
  audience.note(check_memory(ranks, model, *step, job.task, job.options, job.host_budget));
  TrainState state = restore(ranks, archivist.get(), model, step->shared_optimizer());
  record_kernels(kernel_choice, state, audience.warner());
  if (const std::optional<int64_t> before = archivist ? archivist->folder().steps_planned_before() : std::nullopt)
    audience.note(describe_new_length(job, model, run.size, *before, state.step));
  try {
    Trainer trainer(ranks, job, model, *step, run.size, state, archivist.get(), audience);
    TrainingOutcome outcome{.stop_signal = trainer.run()};
    if (outcome.stop_signal == 0) {
      step->shared_optimizer().with_whole_model(
          [&] { outcome.models = conclude(ranks, job, archivist.get(), model, trainer); });
    } else if (archivist) {
      archivist->log().write_report("stopped on request", /*live=*/false);
    }
    ranks.all_gather("");  // no rank leaves before the files are written
    return outcome;
  } catch (const std::exception& error) {
    report_failure(archivist.get(), error);
    throw;
  }
}

}  // namespace ds
