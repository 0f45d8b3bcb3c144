#pragma once

#include <optional>

#include "data/batching/screening.h"
#include "engine/train/observer.h"
#include "engine/train/options.h"

namespace ds {

// The utterances and labels of a run. The ranks of a process share them.
struct TrainingData {
  data::Corpus train;
  std::optional<data::Corpus> validation;
  data::Labels labels;
};

// Reads the manifests, with `threads` probing the audio files, and reports all that can be found wrong without decoding
// them. Rows that the architecture cannot learn from are skipped. Throws if nothing is left.
TrainingData read_training_data(const TrainOptions& options, Architecture& architecture, int threads,
                                TrainingObserver& observer);

data::Fits fits_network(const Network& network);

}  // namespace ds
