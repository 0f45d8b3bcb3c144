#include "engine/train/state.h"

#include <tuple>

#include "engine/train/state_json.h"

namespace ds {

bool ValidationScore::beats(const ValidationScore& other) const {
  const auto order = [](const ValidationScore& s) {
    return std::tuple(s.errors.words.errors(), s.errors.characters.errors(), s.loss);
  };
  return order(*this) < order(other);
}

std::string TrainState::to_json() const { return nlohmann::json(*this).dump(); }

TrainState TrainState::from_json(const std::string& text) { return nlohmann::json::parse(text).get<TrainState>(); }

}  // namespace ds
