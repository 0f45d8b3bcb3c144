#pragma once

#include "common/stopwatch.h"
#include "engine/train/run/options.h"
#include "engine/train/save_folder/run_folder.h"
#include "engine/train/save_folder/run_log.h"
#include "engine/train/save_folder/starting_model.h"

namespace ds {

// Keeps the save folder up to date. Only the first rank has one, so the other machines need not see the folder.
class Archivist {
 public:
  // `load_first_weights` gives the model those of step 0, which has no checkpoint.
  Archivist(const TrainOptions& options, RunDescription description, Stream& stream, Model& model,
            std::function<void()> load_first_weights, TrainingObserver& observer);

  const RunFolder& folder() const { return folder_; }
  // From now on, checkpoints leave out the frozen weights that are those of `start`. Returns its copy, or null if
  // there can be none.
  const CheckedFile* keep(const StartingModel& start);
  // Loads the model of the newest sound checkpoint, if there is one, and cuts the logs back to it.
  std::optional<TrainingProgress> resume(size_t moments);
  RunLog& log() { return *log_; }

  bool checkpoint_is_old() const;
  // Writes a checkpoint, then model.safetensors if this step's model is the one to keep, and then removes old
  // checkpoints.
  void save(const StoredMoments& moments, const TrainState& state);
  // Rewrites the report if it has become stale.
  void refresh_report();

  // These three replace the model's weights. The last returns the number of epochs averaged.
  void load_best(const TrainState& state);
  void export_best(const TrainState& state);
  int export_average(int64_t last_step);
  void finish(const std::string& status, const std::vector<SavedModel>& results);

 private:
  void export_if_new_best(const TrainState& state);
  std::vector<int64_t> steps_to_average(int64_t last_step) const;

  const TrainOptions& options_;
  const RunDescription description_;
  Stream& stream_;
  Model& model_;
  const std::function<void()> load_first_weights_;
  TrainingObserver& observer_;
  RunFolder folder_;
  std::optional<CheckedFile> starting_model_;
  std::optional<RunLog> log_;
  Stopwatch since_checkpoint_, since_report_;
};

}  // namespace ds
