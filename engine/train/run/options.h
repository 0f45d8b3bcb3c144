#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "data/batching/loader.h"
#include "data/batching/plan.h"
#include "data/corpus/hold_out.h"
#include "data/corpus/skip_limit.h"
#include "data/features/feature_options.h"
#include "data/manifests/pipes.h"
#include "engine/io/adapters.h"
#include "engine/metrics/scores.h"
#include "engine/optim/epsilon_schedule.h"
#include "engine/optim/schedule.h"
#include "engine/train/step/step.h"

namespace ds {

// What decides the model that a run produces, apart from its architecture and its data.
struct TrainSettings {
  int epochs = 70;
  int64_t max_steps = 0;
  int64_t val_every_steps = 0;
  double val_fraction = 0;
  int64_t seed = 123456;
  int max_nonfinite_steps = 10;
  Criterion criterion = Criterion::error;
  int patience = 0;
  int average_last = 0;
  int micro_batches = 1;
  std::vector<std::string> freeze;
  bool freeze_statistics = false;
  AdapterOptions adapters;
  data::FeatureOptions features;
  data::BatchOptions batches;
  ScheduleOptions schedule;
  EpsilonOptions epsilon;
  StepOptions step;

  // Adadelta and the Noam schedule set their own scale, and take --lr as a factor.
  bool lr_is_a_factor() const {
    return step.optimizer.kind == OptimizerKind::adadelta || schedule.decay == Decay::noam;
  }
  void describe(OptionList& list);
};

// When checkpoints are written and how many stay. These never change the result, so a resumed run may change them.
struct CheckpointOptions {
  int64_t every_steps = 0;
  int every_epochs = 1;
  double every_minutes = 30;
  int keep = 2;

  void describe(OptionList& list);
};

struct TrainOptions {
  std::vector<std::string> train_manifests, val_manifests;
  std::string save_folder = "runs/default";
  data::SkipLimit skips;
  data::Pipes pipes;
  data::LoaderOptions loader;
  TrainSettings settings;
  CheckpointOptions checkpoints;

  // No option sets these.
  Settings given;  // what the user chose, as against defaults
  // From the run in the save folder: the text options that it is scored under, and its split of these rows, if the
  // settings do not choose that. The function may be empty.
  Settings scoring;
  std::function<std::optional<data::Split>(const data::Corpus&)> settled_split;

  void describe(OptionList& list);
};

}  // namespace ds
