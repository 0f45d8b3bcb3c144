#pragma once

#include <filesystem>

#include "data/manifests/corpus.h"

namespace ds {

// Records how --val-fraction cut a corpus, so that a language model can be built from one part and tuned on the other.
// Ids serve for every kind of manifest.
void write_split_files(const std::filesystem::path& folder, const data::Corpus& trained, const data::Corpus& held_out);

}  // namespace ds
