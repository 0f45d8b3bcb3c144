// Parakeet-CTC to and from Hugging Face's folders.
#pragma once

#include "models/import/hugging_face_folder.h"

namespace ds {

ForeignModel import_parakeet(const HuggingFaceFolder& folder);

HuggingFaceFiles parakeet_side_files(const Model& model);

}  // namespace ds
