#pragma once

#include <deque>
#include <set>

#include "engine/infer/skip_report.h"
#include "engine/runner/shared_loader.h"
#include "engine/train/data_watch.h"
#include "engine/train/save_folder/archivist.h"
#include "engine/train/train.h"

namespace ds {

// One rank's training loop. Every decision in it follows from values that all ranks share, so none can go its own way.
class Trainer {
 public:
  // `archivist` is null on every rank but the first.
  Trainer(Communicator& ranks, const TrainingJob& job, Model& model, TrainStep& step, const RunSize& size,
          TrainState state, Archivist* archivist, TrainingObserver& observer);

  // Returns the signal that stopped it before the end, or 0.
  int run();
  Validation validate();

  const TrainState& state() const { return state_; }
  bool out_of_patience() const { return settings_.patience > 0 && state_.validations_since_best >= settings_.patience; }

 private:
  struct PlannedStep {
    size_t passes;
    RandomKey dropout;
  };

  bool at_end() const { return state_.step == size_.steps || out_of_patience(); }
  void validate_starting_model();
  RandomKey draws(std::string_view kind, int epoch, int64_t window) const;
  SharedLoader::Stage stage_of(std::span<const std::vector<int64_t>> batches, int epoch, int64_t window,
                               std::deque<PlannedStep>& steps) const;
  void run_rest_of_epoch(int epoch);
  void run_step(SharedLoader& loader, const PlannedStep& planned, int epoch);
  void advise(const std::string& advice);
  void note_problems(const data::Batch& batch);
  void count_step(const StepReport& report);
  void after_step(int epoch);
  void reach_milestone(int epoch, bool checkpoint_due);
  void judge(const Validation& validation, MilestoneReport& report);
  void recover_from_setback();
  bool weights_are_sound();
  void take_sample();
  [[noreturn]] void give_up() const;
  void summarise_problems();

  Communicator& ranks_;
  const TrainingJob& job_;
  const TrainSettings& settings_;
  Model& model_;
  TrainStep& step_;
  const RunSize size_;
  Archivist* const archivist_;
  TrainingObserver& observer_;
  const RandomKey seed_;
  const Schedule schedule_;
  const EpsilonSchedule epsilon_;
  const data::Corpus& corpus_;
  const std::vector<ValidationSet> validation_sets_;
  const Feed feed_;
  const double peak_rate_;

  DataWatch data_watch_;
  TrainState state_;
  std::vector<SharedBatch> batches_;  // of the latest step
  std::optional<bool> sound_;         // once it is known for that step
  int64_t nonfinite_in_a_row_ = 0;
  int64_t checkpoint_step_ = state_.step;
  int stop_signal_ = 0;
  SkipReport train_skips_;
  std::vector<SkipReport> validation_skips_;
  std::set<int64_t> speed_unchanged_;
  Stopwatch since_sample_;
};

// Gives every rank the first one's trained weights and statistics.
void broadcast_weights(Communicator& ranks, ParameterStore& parameters);

}  // namespace ds
