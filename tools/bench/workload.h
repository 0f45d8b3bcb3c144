// The models, optimisers and synthetic batches that torch_models.py also runs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/model/model.h"
#include "engine/optim/optimizer.h"

namespace ds::cli {

struct Workload {
  std::string name, architecture;
  Settings settings;  // of the architecture
  Settings features;
  std::string alphabet;  // of a recogniser
  OptimizerOptions optimizer;
  double lr = 0;
  Settings defaults;  // for the benchmark's own options
  std::vector<std::string> dropout_options = {"dropout"};
};

std::vector<Workload> workloads();
std::vector<std::string> workload_names();

// Not yet initialised.
std::unique_ptr<Model> make_model(const Workload& workload, double dropout);

// Random features for utterances of so many frames, or for a waveform so many times 10 ms. A recogniser gets 12 random
// labels a second, and a diarizer two speakers who each talk in half of the frames.
data::Batch synthetic_batch(const Model& model, const std::vector<int>& lengths, RandomKey key);

}  // namespace ds::cli
