#pragma once

#include <string>

#include "data/corpus/corpus.h"

namespace ds::cli {

// The rows, good and bad, whose ids are the lines of a file. Throws for an id that no row has.
data::Corpus rows_with_ids(const data::Corpus& corpus, const std::string& id_file);

}  // namespace ds::cli
