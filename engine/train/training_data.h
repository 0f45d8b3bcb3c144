#pragma once

#include <optional>

#include "data/batching/screening.h"
#include "engine/infer/skip_report.h"
#include "engine/train/observer.h"
#include "engine/train/options.h"

namespace ds {

// The utterances of a run. All that can be found wrong with them without decoding audio is reported before step 1.
struct TrainingData {
  // Reads the manifests and holds out any validation share. `threads` probe the audio files.
  TrainingData(const TrainOptions& options, int threads, TrainingObserver& observer);

  // From --labels-path, or else from the texts, the held-out ones included.
  data::Labels labels(const TrainOptions& options) const;
  // Skips what the model cannot learn from, names every skipped row, and throws if nothing is left.
  void screen(const Model& model, TrainingObserver& observer);

  data::Corpus train;
  std::optional<data::Corpus> validation;
  SkipReport train_skips, validation_skips;

 private:
  bool held_out_ = false;
};

data::Fits fits_network(const Network& network);

}  // namespace ds
