#pragma once

#include <filesystem>
#include <optional>

#include "engine/train/observer.h"
#include "engine/train/options.h"

namespace ds {

struct TrainingOutcome {
  std::filesystem::path model_path;
  int64_t model_step = 0;
  bool finished_before = false;       // the folder already held this run's result
  std::optional<ErrorCounts> errors;  // of the saved model on the validation set
};

// Trains a model from the manifests to the save folder. `threads` probe the audio files.
TrainingOutcome train(Stream& stream, Architecture& architecture, const TrainOptions& options, int threads,
                      TrainingObserver& observer);

}  // namespace ds
