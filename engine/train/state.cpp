#include "engine/train/state.h"

#include <nlohmann/json.hpp>

namespace ds {

// These names are part of the checkpoint format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainState, step, updates, nonfinite_steps, loss_sum, loss_count, best_step,
                                   best_standing, best_summary, validations_since_best, epsilon_decays)

std::string TrainState::to_json() const {
  return nlohmann::json(*this).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

TrainState TrainState::from_json(const std::string& text) { return nlohmann::json::parse(text).get<TrainState>(); }

}  // namespace ds
