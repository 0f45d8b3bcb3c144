#include "engine/train/options.h"

namespace ds {

void TrainSettings::describe(OptionList& list) {
  list.group("Run");
  list.add("epochs", epochs, "Passes over the training set; with --max-steps alone, as many as that takes").at_least(1);
  list.add("max-steps", max_steps, "Stop after this many steps; 0 sets no limit").at_least(0);
  list.add("val-fraction", val_fraction, "Hold out this share of the training set: whole speakers if there are enough")
      .within(0, 0.9);
  list.add("val-every-steps", val_every_steps,
           "Also validate and save after this many steps; 0 waits for the epoch's end")
      .at_least(0);
  list.add("seed", seed, "Decides the first weights, the order of the data, augmentation and dropout").at_least(0);
  list.add("max-nonfinite-steps", max_nonfinite_steps, "Give up after this many NaN or infinite steps in a row")
      .at_least(1);
  batches.describe(list);
  list.group("Optimiser");
  step.describe(list);
  schedule.describe(list);
  features.describe(list);
  augmentation.describe(list);
}

void TrainOptions::describe(OptionList& list) {
  list.group("Files");
  list.add("train-manifest", train_manifests, "CSV files of audio and text to learn from (required)");
  list.add("val-manifest", val_manifests, "CSV files on which the best model is chosen");
  list.add("labels-path", labels_path,
           "The alphabet, as a JSON array with \"_\" for the blank; by default it is built from the text");
  list.add("save-folder", save_folder, "Where model.safetensors and metrics.jsonl go");
  list.add("strict", strict, "Stop at a bad row instead of skipping it");
  settings.describe(list);
  loader.describe(list);
  list.at("val-fraction").only_with("no --val-manifest", [this] { return val_manifests.empty(); });
}

}  // namespace ds
