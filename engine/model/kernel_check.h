#pragma once

#include <string>
#include <vector>

#include "engine/model/model.h"

namespace ds {

struct KernelCheck {
  bool met_recurrence = false;
  std::vector<std::string> slow_paths;  // see Stream::note_slow_path()
};

// Runs the model on a small ragged batch, with the kernels that its stream has chosen. If those are the fast ones, each
// op that it uses in that mode goes through an OpComparison, and the first that is wrong throws. Training includes
// inference. The work has a stream of its own, so it leaves no trace in the model or in the memory of `stream`.
KernelCheck check_kernels(Stream& stream, const Model& model, Mode mode);

}  // namespace ds
