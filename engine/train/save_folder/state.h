#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/train/step/loss_scale.h"
#include "kernels/base/gpu_options.h"

namespace ds {

// All that a resumed run needs beside tensors. The epoch, the place in it, the learning rate and every random draw are
// functions of `step`.
struct TrainState {
  int64_t step = 0;     // steps done
  int64_t updates = 0;  // those that were applied
  int64_t nonfinite_steps = 0;
  int64_t rows_lost_in_epoch = 0;  // that failed to load, so that resuming does not forget them
  // Since the last milestone.
  double loss_sum = 0;
  int64_t loss_count = 0;
  // The model to keep: the best on validation, else the latest. Step 0 is the one that is fine-tuned.
  int64_t best_step = 0;
  std::vector<double> best_standing;
  std::vector<std::string> best_summary;
  int64_t validations_since_best = 0;
  int64_t epsilon_decays = 0;
  std::optional<LossScale> loss_scale;  // of fp16
  kernels::KernelChoice kernel_choice;  // of the latest step

  bool has_best() const { return best_step > 0 || !best_standing.empty(); }
  std::string to_json() const;
  static TrainState from_json(const std::string& text);
};

}  // namespace ds
