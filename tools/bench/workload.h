// The models, optimisers and synthetic batches that torch_models.py also runs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/model/model.h"
#include "engine/optim/optimizer.h"
#include "engine/runner/shared_batch.h"

namespace ds::cli {

struct Workload;

// What a workload's batches are trained towards, and what inference makes of them.
struct Exercise {
  std::vector<int> (*random_target)(const Workload& workload, const Model& model, int frames, Random& random);
  void (*infer)(Communicator& ranks, const Model& model, const SharedBatch& batch);
};

// Random labels.
extern const Exercise kTranscribing;
// Two speakers who each talk in half of the frames.
extern const Exercise kDiarizing;

struct Workload {
  std::string name, architecture;
  Settings settings;  // of the architecture
  Settings features;
  std::string alphabet;  // of a recogniser
  int labels_per_second = 12;
  OptimizerOptions optimizer;
  double lr = 0;
  Settings defaults;  // for the benchmark's own options
  std::vector<std::string> dropout_options = {"dropout"};
  Exercise exercise = kTranscribing;
};

std::vector<Workload> workloads();
std::vector<std::string> workload_names();

// Not yet initialised.
std::unique_ptr<Model> make_model(const Workload& workload, double dropout, const AdapterOptions& adapters = {});

// Random features and targets for utterances of so many frames, or for a waveform so many times 10 ms.
data::Batch synthetic_batch(const Workload& workload, const Model& model, const std::vector<int>& lengths,
                            RandomKey key);

}  // namespace ds::cli
