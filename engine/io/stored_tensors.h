// The tensors of a file of any format, by name. Their shapes are known; their values are read on demand.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "engine/core/host_tensor.h"

namespace ds {

using StoredTensors = std::map<std::string, StoredTensor>;

class SafetensorsFile;

StoredTensors safetensors_tensors(const SafetensorsFile& opened);

// Puts `to` in the place of `from` in each name that starts with it. Throws if two tensors would share a name.
void rename_prefix(StoredTensors& tensors, std::string_view from, std::string_view to);
void drop_prefix(StoredTensors& tensors, std::string_view prefix);
void drop_suffix(StoredTensors& tensors, std::string_view suffix);

// One extent of a tensor. Throws, naming it, if it is missing or has too few dimensions.
int64_t extent_of(const StoredTensors& tensors, const std::string& name, size_t dimension);

}  // namespace ds
