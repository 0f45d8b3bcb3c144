// Which label is the CTC blank, where a model's files leave doubt.
#pragma once

#include <optional>
#include <span>

#include "engine/model/model.h"

namespace ds {

// The blank and the label `id` change places.
void move_blank(data::LabelSpec& spec, int id);

// The one of `rivals` that the network clearly prefers to the model's blank where nothing is said, if any.
std::optional<int> rival_that_is_blank(const Model& model, Stream& stream, std::span<const int> rivals);

}  // namespace ds
