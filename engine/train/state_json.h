#pragma once

#include <nlohmann/json.hpp>

#include "engine/train/state.h"

namespace ds {

// These names are part of the checkpoint format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EditCounts, substitutions, deletions, insertions, reference_length)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ErrorCounts, words, characters, characters_with_spaces)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ValidationScore, errors, loss)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainState, step, updates, nonfinite_steps, loss_sum, loss_count, best_step, best,
                                   validations_since_best)

}  // namespace ds
