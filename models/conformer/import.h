// Parakeet-CTC to and from Hugging Face's folders, and what other heads on its encoder share with it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "models/import/hugging_face_folder.h"

namespace ds {

ForeignModel import_parakeet(const HuggingFaceFolder& folder);
HuggingFaceFiles parakeet_side_files(const Model& model);

// All but the labels and the head's settings.
ForeignModel import_parakeet_encoder(const HuggingFaceFolder& folder);
data::LabelSpec read_parakeet_labels(const HuggingFaceFolder& folder, int64_t classes, int64_t blank);
// `config` has the head's keys, and gains the encoder's.
HuggingFaceFiles parakeet_files(const Model& model, nlohmann::ordered_json config, std::string_view blank_token);

// `preprocessor` has the keys of transformers' ParakeetFeatureExtractor.
Settings read_parakeet_preprocessor(const JsonSettings& preprocessor, int64_t bands);

}  // namespace ds
