#include "engine/train/run/options.h"

namespace ds {

void TrainSettings::describe(OptionList& list) {
  list.group("Run");
  list.add("epochs", epochs,
           "Passes over the training set; with --max-steps alone, as many as that takes. Raise it to extend a run")
      .at_least(1);
  list.add("max-steps", max_steps, "Stop after this many steps; 0 sets no limit").at_least(0);
  list.add("val-fraction", val_fraction,
           "Hold out this share of the training set: whole speakers if there are enough, else whole recordings")
      .within(0, 0.9);
  list.add("val-every-steps", val_every_steps,
           "Also validate and save after this many steps; 0 waits for the epoch's end")
      .at_least(0);
  list.add("seed", seed, "Decides the first weights, the order of the data, augmentation and dropout").at_least(0);
  list.add("max-nonfinite-steps", max_nonfinite_steps, "Give up after this many NaN or infinite steps in a row")
      .at_least(1);
  list.add_choice("criterion", criterion, {"error", "loss", "acc"},
                  "What the best model is chosen by; acc is an attention decoder's teacher-forced accuracy");
  list.add("patience", patience, "Stop early after this many validations with no new best; 0 never does").at_least(0);
  list.add("average-last", average_last, "Also write averaged.safetensors, the mean of this many last epochs' models")
      .within(0, 1000);
  list.add("freeze", freeze,
           "Leave these layers as they are: names such as conv or rnns.0, or patterns with *, ? and [0-3]");
  list.add("freeze-statistics", freeze_statistics, "Use BatchNorm's statistics from --finetune-from, and keep them");
  batches.describe(list);
  list.add("micro-batches", micro_batches, "Accumulate each batch's gradient over this many passes, to save memory")
      .within(1, 4096);
  adapters.describe(list);
  list.group("Optimiser");
  step.describe(list);
  epsilon.describe(list, step.optimizer);
  schedule.describe(list);
  features.describe(list);
}

void CheckpointOptions::describe(OptionList& list) {
  list.group("Checkpoints");
  list.add("checkpoint-per-batch", every_steps, "Write a checkpoint after this many steps; 0 does not count steps")
      .at_least(0);
  list.add("checkpoint-every-epochs", every_epochs, "And after this many epochs").at_least(0);
  list.add("checkpoint-minutes", every_minutes, "And when the last one is this old").at_least(0);
  list.add("keep-checkpoints", keep, "How many of the latest to keep, beside the best").at_least(1);
}

void TrainOptions::describe(OptionList& list) {
  list.group("Files");
  list.add("train-manifest", train_manifests, "The data to learn from (required)");
  list.add("val-manifest", val_manifests, "Data on which the best model is chosen; each is also reported on its own");
  list.add("save-folder", save_folder,
           "Where the model, checkpoints, metrics and report go; the same command resumes there");
  skips.describe(list);
  skips.describe_empty_text(list);
  pipes.describe(list);
  settings.describe(list);
  list.group("Memory");
  list.add("recompute", settings.step.recompute,
           "Keep only each encoder layer's input, and compute the rest again in the backward pass; same results");
  loader.describe(list);
  checkpoints.describe(list);
  for (const char* name : {"criterion", "patience", "eps-decay", "reload-best"}) {
    list.at(name).only_with("a validation set", [this] { return !val_manifests.empty() || settings.val_fraction > 0; });
  }
  list.at("val-fraction").only_with("no --val-manifest", [this] { return val_manifests.empty(); });
}

}  // namespace ds
