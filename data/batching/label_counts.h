#pragma once

#include <cstdint>
#include <vector>

#include "data/corpus/corpus.h"
#include "data/text/labels.h"

namespace ds::data {

// See LabelSpec::counts. Every transcript must have a target.
std::vector<int64_t> count_labels(const Corpus& corpus, const Labels& labels);

}  // namespace ds::data
