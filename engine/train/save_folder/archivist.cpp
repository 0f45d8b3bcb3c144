#include "engine/train/save_folder/archivist.h"

#include <algorithm>

#include "engine/model/model_file.h"

namespace ds {
namespace {

constexpr double kSecondsBetweenReports = 5;

}  // namespace

Archivist::Archivist(const TrainOptions& options, RunDescription description, Stream& stream, Model& model,
                     std::function<void()> load_first_weights, TrainingObserver& observer)
    : options_(options),
      description_(std::move(description)),
      stream_(stream),
      model_(model),
      load_first_weights_(std::move(load_first_weights)),
      observer_(observer),
      folder_(options.save_folder, description_, observer.warner()) {
  folder_.check_files(model);
}

const CheckedFile* Archivist::keep(const StartingModel& start) {
  starting_model_ = keep_starting_model(folder_.path(), start, folder_.checkpoints());
  return starting_model_ ? &*starting_model_ : nullptr;
}

std::optional<TrainingProgress> Archivist::resume(size_t moments) {
  std::optional<TrainingProgress> found;
  for (const int64_t step : folder_.checkpoints().steps()) {
    found = folder_.checkpoints().load(step, stream_, model_, moments);
    if (found) break;
  }
  if (found) {
    export_if_new_best(found->state);  // the run may have died between the two files
  } else if (std::error_code absent;
             std::filesystem::file_size(folder_.path() / "metrics.jsonl", absent) > 0 && !absent) {
    observer_.warn("an earlier attempt left no sound checkpoint, so the run starts again and its logs are replaced");
  }
  folder_.set_checkpointed(found.has_value());
  log_.emplace(folder_.path(), description_, found ? found->state.step : -1);
  log_->write_report("training", /*live=*/true);
  return found;
}

bool Archivist::checkpoint_is_old() const {
  const double minutes = options_.checkpoints.every_minutes;
  return minutes > 0 && since_checkpoint_.seconds() >= 60 * minutes;
}

void Archivist::save(const StoredMoments& moments, const TrainState& state) {
  const Checkpoints& checkpoints = folder_.checkpoints();
  log_->sync();
  checkpoints.save(stream_, model_, moments, state, starting_model_ ? &*starting_model_ : nullptr);
  if (!folder_.record().has_checkpointed) folder_.set_checkpointed(true);
  export_if_new_best(state);
  since_checkpoint_ = {};

  const std::vector<int64_t> steps = checkpoints.steps(), averaged = steps_to_average(state.step);
  for (size_t i = options_.checkpoints.keep; i < steps.size(); ++i) {
    if (steps[i] != state.best_step && std::count(averaged.begin(), averaged.end(), steps[i]) == 0)
      checkpoints.remove(steps[i]);
  }
}

// A run whose later checkpoints were damaged passes through the same models again. The later one in the folder stays
// meanwhile.
void Archivist::export_if_new_best(const TrainState& state) {
  if (state.best_step == state.step && state.step > folder_.record().model_step.value_or(0))
    folder_.save_model(model_, stream_, state.step);
}

void Archivist::refresh_report() {
  if (since_report_.seconds() < kSecondsBetweenReports) return;
  log_->write_report("training", /*live=*/true);
  since_report_ = {};
}

void Archivist::load_best(const TrainState& state) {
  if (state.best_step == 0) return load_first_weights_();
  const Checkpoints& checkpoints = folder_.checkpoints();
  if (!std::filesystem::exists(checkpoints.path(state.best_step)) ||
      !checkpoints.load(state.best_step, stream_, model_, /*moments=*/0)) {
    fail(
        "the best model, of step {}, is lost along with its checkpoint. Any other checkpoint in {} also serves as a "
        "model.",
        state.best_step, folder_.path().string());
  }
}

void Archivist::export_best(const TrainState& state) {
  if (folder_.record().model_step == state.best_step) return;
  load_best(state);
  folder_.save_model(model_, stream_, state.best_step);
}

// Only the ends of epochs count, so that the mean does not depend on when the run was interrupted.
std::vector<int64_t> Archivist::steps_to_average(int64_t last_step) const {
  std::vector<int64_t> steps = folder_.checkpoints().steps();
  std::erase_if(steps,
                [&](int64_t step) { return step % description_.size.steps_per_epoch != 0 && step != last_step; });
  steps.resize(std::min<size_t>(steps.size(), options_.settings.average_last));
  return steps;
}

int Archivist::export_average(int64_t last_step) {
  const int count = folder_.checkpoints().load_mean(steps_to_average(last_step), stream_, model_);
  if (count == 0) fail("no sound checkpoint is left to average");
  save_model(folder_.averaged_path(), model_, stream_);
  return count;
}

void Archivist::finish(const std::string& status, const std::vector<SavedModel>& results) {
  log_->write_report(status, /*live=*/false);
  folder_.finish(results);
}

}  // namespace ds
