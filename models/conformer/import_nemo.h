// FastConformer from NeMo's archives.
#pragma once

#include "models/import/foreign_model.h"
#include "models/import/nemo_archive.h"

namespace ds {

bool is_nemo_ctc(const NemoArchive& archive);
ForeignModel import_nemo_ctc(NemoArchive archive);

// All but the head's settings. The head's tensors keep NeMo's names.
ForeignModel import_nemo_encoder(NemoArchive archive);

}  // namespace ds
