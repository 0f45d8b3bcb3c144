// The files of transformers' Wav2Vec2CTCTokenizer, as labels. Its padding token is the CTC blank, and its word
// delimiter the space.
#pragma once

#include "models/import/hugging_face.h"

namespace ds {

// A label for each of the `classes` rows of the output layer.
data::LabelSpec read_ctc_vocabulary(const HuggingFaceFolder& folder, int64_t classes,
                                    std::vector<std::string>& warnings);

// Throws for subwords, which that tokenizer cannot join.
HuggingFaceFiles ctc_vocabulary_files(const data::Labels& labels);

}  // namespace ds
