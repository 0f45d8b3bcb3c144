// Parakeet's transducers to and from Hugging Face's folders, and from NeMo's archives.
#pragma once

#include "models/import/hugging_face_folder.h"
#include "models/import/nemo_archive.h"

namespace ds {

ForeignModel import_transducer(const HuggingFaceFolder& folder);
HuggingFaceFiles transducer_side_files(const Model& model);

bool is_nemo_transducer(const NemoArchive& archive);
ForeignModel import_nemo_transducer(NemoArchive archive);

}  // namespace ds
