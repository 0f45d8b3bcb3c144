#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/model/model.h"
#include "engine/nn/parameters.h"

namespace ds {

// Freezes the tensors that the patterns name, and all below them. A pattern may have the shell's *, ? and [0-3], and
// commas part several. Throws UsageError if one matches nothing, or if no weight is left to train.
void freeze(ParameterStore& parameters, const std::vector<std::string>& patterns);

// The chosen tensors in few words, "conv.*, rnns.0.*, fc.bias", or "" if there are none.
std::string name_tensors(const ParameterStore& parameters, const std::function<bool(const Parameter&)>& chosen);

// What is frozen and how much is left to train, or "" if nothing is frozen.
std::string describe_frozen(const ParameterStore& parameters);

// Of the weights that are pretrained. Throws UsageError if the model has no adapters.
void freeze_all_but_adapters(Model& model, const std::function<bool(const Parameter&)>& is_pretrained);

}  // namespace ds
