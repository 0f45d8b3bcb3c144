// wav2vec 2.0 to and from Hugging Face's folders.
#pragma once

#include "models/import/hugging_face_folder.h"

namespace ds {

ForeignModel import_wav2vec2(const HuggingFaceFolder& folder);

HuggingFaceFiles wav2vec2_side_files(const Model& model);

}  // namespace ds
