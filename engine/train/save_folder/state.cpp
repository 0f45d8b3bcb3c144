#include "engine/train/save_folder/state.h"

#include <nlohmann/json.hpp>

namespace ds {

// These names are part of the checkpoint format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainState, step, updates, nonfinite_steps, loss_sum, loss_count, best_step,
                                   best_standing, best_summary, validations_since_best, epsilon_decays)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LossScale, factor, steps_at_factor)

std::string TrainState::to_json() const {
  nlohmann::json json = *this;
  if (loss_scale) json["loss_scale"] = *loss_scale;
  if (rows_lost_in_epoch > 0) json["rows_lost_in_epoch"] = rows_lost_in_epoch;
  if (kernel_choice.on_gpu()) json["gpu_kernels"] = kernel_choice.gpu_kernels;
  if (!kernel_choice.rnn_method.empty()) json["rnn_method"] = kernel_choice.rnn_method;
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

TrainState TrainState::from_json(const std::string& text) {
  const auto json = nlohmann::json::parse(text);
  auto state = json.get<TrainState>();
  if (json.contains("loss_scale")) state.loss_scale = json.at("loss_scale").get<LossScale>();
  state.rows_lost_in_epoch = json.value("rows_lost_in_epoch", int64_t{0});
  state.kernel_choice = {json.value("gpu_kernels", ""), json.value("rnn_method", "")};
  return state;
}

}  // namespace ds
