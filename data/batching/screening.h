// Finds, before the first step, the utterances that a model cannot be trained on.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "data/batching/planner.h"
#include "data/corpus/corpus.h"
#include "data/features/feature_extractor.h"
#include "data/text/labels.h"

namespace ds::data {

// Why a clip of so many feature frames cannot be trained towards `target`, or "" if it can. Called from any thread.
using Fits = std::function<std::string(int frames, std::span<const int> target)>;

struct UnknownCharacter {
  char32_t code_point = 0;
  int64_t count = 0;
  std::string example;  // where it first occurs

  // '7' (U+0037) is not a label; it occurs 3 times, first in "room7" (train.csv line 9)
  std::string message() const;
};

// The characters of the transcripts, skipped rows included, that are not labels. The commonest comes first.
std::vector<UnknownCharacter> unknown_characters(const Corpus& corpus, const Labels& labels);

// What the utterances of a corpus have that the labels cannot spell.
struct Misspellings {
  std::map<char32_t, CorpusSummary::Some> characters;  // how often each occurs, and its first utterance
  std::map<char32_t, bool> in_plain_texts;             // those of rows without token ids
  int64_t unspelt_rows = 0, all_characters = 0;

  static Misspellings of(const Corpus& corpus, const Labels& labels);
  void add(Misspellings later);
  static auto fields(auto& m) { return std::tie(m.characters, m.in_plain_texts, m.unspelt_rows, m.all_characters); }
};

// Each character of the transcripts once, and each of their words once, as a text.
std::string distinct_characters(const Corpus& corpus);
std::string distinct_words(const Corpus& corpus);

// The label ids of a transcript, after that of its language if the labels have one. Throws, naming the characters that
// are not labels, or how its token ids disagree with the dictionary.
std::vector<int> target_of(const Utterance& utterance, const Labels& labels);

// Whether its text has characters that no label spells. Token ids, which say <unk> where they mean it, never do.
bool is_unspelt(const Utterance& utterance, const Labels& labels);
// The labels, and one for each character that makes an utterance unspelt.
Labels extended_labels(const Corpus& corpus, const Labels& labels);

// Skips the utterances that `fits` objects to, and the unspelt ones unless `allows_unknown` and there is an <unk>.
// `network` stands for all that `fits` goes by.
void skip_untrainable(Corpus& corpus, const FeatureExtractor& features, const Labels& labels, const Fits& fits,
                      bool allows_unknown = false, RandomKey network = RandomKey(0));

// A transcript that cannot be spelt counts as empty. It refers to the corpus.
Measure measure_of(const Corpus& corpus, const FeatureExtractor& features, const Labels& labels,
                   const BatchOptions& batches);

}  // namespace ds::data
