// The models and the synthetic batch that torch_baseline.py also runs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/infer/model.h"

namespace ds::cli {

std::vector<std::string> workload_names();

// Not yet initialised. `index` is into workload_names().
std::unique_ptr<Model> make_workload(size_t index, double dropout);

// Random features and 12 random labels a second, for utterances of so many 10 ms frames.
data::Batch synthetic_batch(const Model& model, const std::vector<int>& lengths, RandomKey key);

}  // namespace ds::cli
