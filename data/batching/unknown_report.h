#pragma once

#include <string_view>

#include "data/manifests/corpus.h"
#include "data/text/labels.h"

namespace ds::data {

// Names each character of the transcripts that is not a label, followed by `outcome`, and then the text options that
// would turn some of them into labels or remove them. The labels' own rules must have been applied to the corpus.
// Returns how often such characters occur.
int64_t report_unknown_characters(const Corpus& corpus, const Labels& labels, std::string_view outcome,
                                  const Warn& warn);

}  // namespace ds::data
