#pragma once

#include <string>
#include <vector>

#include "data/augmentation/augment_options.h"
#include "data/batching/loader.h"
#include "data/batching/plan.h"
#include "data/features/feature_options.h"
#include "engine/optim/schedule.h"
#include "engine/train/step.h"

namespace ds {

// What decides the model that a run produces, apart from its architecture and its data.
struct TrainSettings {
  int epochs = 70;
  int64_t max_steps = 0;
  int64_t val_every_steps = 0;
  double val_fraction = 0;
  int64_t seed = 123456;
  int max_nonfinite_steps = 10;
  data::FeatureOptions features;
  data::BatchOptions batches;
  data::AugmentOptions augmentation;
  ScheduleOptions schedule;
  StepOptions step;

  void describe(OptionList& list);
};

struct TrainOptions {
  std::vector<std::string> train_manifests, val_manifests;
  std::string labels_path;
  std::string save_folder = "runs/default";
  bool strict = false;
  data::LoaderOptions loader;
  TrainSettings settings;

  void describe(OptionList& list);
};

}  // namespace ds
