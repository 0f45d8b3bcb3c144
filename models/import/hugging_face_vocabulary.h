// The files of transformers' Wav2Vec2CTCTokenizer and Wav2Vec2PhonemeCTCTokenizer, as labels. The padding token is the
// CTC blank, and the word delimiter the space.
#pragma once

#include "models/import/hugging_face_folder.h"

namespace ds {

// Gives `foreign` a label for each of the `classes` rows of the output layer.
void read_ctc_vocabulary(const HuggingFaceFolder& folder, int64_t classes, ForeignModel& foreign);

// Throws for subwords, which those tokenizers cannot join.
HuggingFaceFiles ctc_vocabulary_files(const data::Labels& labels);

}  // namespace ds
