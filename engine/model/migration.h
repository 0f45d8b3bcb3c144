// The only code that knows earlier formats of the model file.
#pragma once

#include "engine/io/safetensors.h"

namespace ds {

// Makes the metadata what format 2 would have. The tensors need nothing: they are all f32.
void migrate_from_format_1(Metadata& metadata);

}  // namespace ds
