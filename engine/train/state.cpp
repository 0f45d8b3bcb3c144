#include "engine/train/state.h"

#include <nlohmann/json.hpp>
#include <tuple>

namespace ds {

// These names are part of the checkpoint format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EditCounts, substitutions, deletions, insertions, reference_length)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ErrorCounts, words, characters, characters_with_spaces)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ValidationScore, errors, loss)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainState, step, updates, nonfinite_steps, loss_sum, loss_count, best_step, best,
                                   validations_since_best)

bool ValidationScore::beats(const ValidationScore& other) const {
  const auto order = [](const ValidationScore& s) {
    return std::tuple(s.errors.words.errors(), s.errors.characters.errors(), s.loss);
  };
  return order(*this) < order(other);
}

std::string TrainState::to_json() const { return nlohmann::json(*this).dump(); }

TrainState TrainState::from_json(const std::string& text) { return nlohmann::json::parse(text).get<TrainState>(); }

}  // namespace ds
