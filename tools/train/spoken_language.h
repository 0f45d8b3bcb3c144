#pragma once

#include <string>

#include "data/corpus/corpus.h"

namespace ds::cli {

// What the model at `location` hears in a few clips from all over the corpus, or "" if it tells no language. Throws if
// it is sure of several.
std::string spoken_language(const std::string& location, const data::Corpus& corpus, int threads);

}  // namespace ds::cli
