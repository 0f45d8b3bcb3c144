#pragma once

#include <filesystem>

#include "data/corpus/corpus.h"

namespace ds {

// These record how --val-fraction cut a corpus, so that a language model can be built from one part and tuned on the
// other. Ids serve for every kind of manifest.
void write_training_text(const std::filesystem::path& folder, const data::Corpus& trained);
void write_held_out_ids(const std::filesystem::path& folder, const data::Corpus& held_out);

}  // namespace ds
