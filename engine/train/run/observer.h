#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "data/diarization/turns.h"
#include "engine/train/run/validation.h"
#include "engine/train/step/step.h"

namespace ds {

// Steps and epochs count from 1 here.
struct StepReport {
  int64_t step = 0;
  int64_t epoch = 0;
  StepResult result;
  double lr = 0;
  int64_t utterances = 0;
  double audio_seconds = 0;
  // Wall time of the whole step on rank 0, and the parts of it spent waiting for data and for other ranks.
  double seconds = 0, data_wait_seconds = 0, rank_wait_seconds = 0;
  // What its arithmetic would take at the peak rate of all the ranks, or 0 if that is not known.
  double seconds_at_peak = 0;
};

// At the end of an epoch or of the run, or after --val-every-steps. Step 0 is the model that is fine-tuned.
struct MilestoneReport {
  int64_t step = 0;
  int64_t epoch = 0;
  std::optional<double> train_loss;        // the mean of the finite steps since the last milestone
  const Validation* validation = nullptr;  // null with no validation set
  bool keep = false;                       // this model is about to become model.safetensors
};

struct RunSize {
  int64_t steps = 0, epochs = 0;
  double audio_seconds = 0;
  int64_t steps_per_epoch = 0;
};

inline int64_t planned_steps(int64_t steps_per_epoch, int64_t epochs, int64_t max_steps) {
  return max_steps > 0 ? std::min(steps_per_epoch * epochs, max_steps) : steps_per_epoch * epochs;
}

// Who talks when in a chunk. A hypothesis speaker has the name of the reference speaker whom it stands for, if any.
struct Timelines {
  std::string chunk;
  double seconds = 0;
  double der = 0;  // NaN if nobody talks
  std::vector<data::Turn> reference, hypothesis;
};

// What the model makes of one item.
struct Sample {
  std::string reference, hypothesis;
  std::optional<double> blank_percent;  // of a CTC output's frames
  bool held_out = false;
  std::optional<Timelines> timelines;  // a diarizer's, in place of the texts
};

// Hears how training goes; the trainer itself prints nothing. This base ignores it all, as every rank but the first
// does.
class TrainingObserver {
 public:
  virtual ~TrainingObserver() = default;

  virtual void note(const std::string& /*text*/) {}
  virtual void warn(const std::string& /*text*/) {}
  // See OnProgress. It may be called from any rank.
  virtual void on_progress(std::string_view /*work*/, int64_t /*done*/, int64_t /*total*/) {}
  virtual void on_start(const RunSize& /*size*/, int64_t /*steps_done*/) {}
  virtual void on_step(const StepReport& /*report*/) {}
  virtual void on_milestone(const MilestoneReport& /*report*/) {}
  virtual void on_sample(const Sample& /*sample*/) {}

  Warn warner() {
    return [this](const std::string& text) { warn(text); };
  }
};

}  // namespace ds
