// WhisperForConditionalGeneration, as transformers saves it.
#pragma once

#include "models/import/hugging_face_folder.h"

namespace ds {

ForeignModel import_whisper(const HuggingFaceFolder& folder);
data::LabelSpec import_whisper_vocabulary(const HuggingFaceFolder& folder, int64_t classes);
// All that transformers, CTranslate2's converter and whisper.cpp's read.
HuggingFaceFiles whisper_side_files(const Model& model);

}  // namespace ds
