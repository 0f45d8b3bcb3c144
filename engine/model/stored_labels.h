// Labels as a model file's metadata has them.
#pragma once

#include <string>

#include "data/text/labels.h"
#include "engine/io/safetensors.h"
#include "engine/model/network.h"

namespace ds {

void store_labels(const data::LabelSpec& spec, Metadata& metadata);
// Throws unless they suit the architecture.
data::Labels stored_labels(const Metadata& metadata, const Architecture& architecture);

data::Units stored_units(const Metadata& metadata);
std::string roles_text(const data::Roles& roles);

}  // namespace ds
