#pragma once

#include <string>
#include <string_view>

#include "data/corpus/corpus.h"
#include "data/text/labels.h"

namespace ds::data {

// The options that would deal with the characters that are not labels.
struct Remedies {
  std::string text_options;  // "--text-case upper --remove-punctuation", or empty
  bool for_digits = false, for_others = false;

  // What to do about it in training, in whole sentences.
  std::string advice() const;
};

// Names each character of the transcripts that is not a label, followed by `outcome`, and then the text options that
// would turn some of them into labels or remove them. The labels' own rules must have been applied to the corpus.
Remedies report_unknown_characters(const Corpus& corpus, const Labels& labels, std::string_view outcome,
                                   const Warn& warn);

}  // namespace ds::data
