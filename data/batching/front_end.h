// How utterances of either kind, audio or ready features, reach a model.
//
// Under --features ready, matrices go through the normalisation and splicing that the options ask for, and audio is
// refused. A model that computes its own features takes matrices as finished ones, as ESPnet's dumps are.
#pragma once

#include <string>
#include <vector>

#include "data/corpus/corpus.h"
#include "data/features/feature_extractor.h"

namespace ds::data {

CorpusOptions corpus_options(const FeatureOptions& features, int threads, const Pipes* pipes = nullptr);

// Why the utterance cannot be turned into these features, or "".
std::string why_unreadable(const Utterance& utterance, const FeatureExtractor& features);
// Skips such utterances. Throws instead if that would leave none.
void skip_unreadable(Corpus& corpus, const FeatureExtractor& features);
// Corpus::read(), then skip_unreadable().
Corpus read_corpus_for(const FeatureExtractor& features, const std::vector<std::string>& manifests, int threads,
                       const Warn& warn, const Pipes* pipes = nullptr, OnProgress progress = nullptr);

// Stands for the options, as a part of a Pass.
RandomKey key_of(const FeatureExtractor& features);

// Whether it is a matrix that the extractor leaves as it is.
inline bool is_finished(const Utterance& utterance, const FeatureExtractor& features) {
  return utterance.is_ready() && features.options().takes_audio();
}
// In the unit of FeatureExtractor::frames(): rows or samples.
inline int64_t length_of(const Utterance& utterance) {
  return utterance.is_ready() ? utterance.frames : utterance.samples;
}
// 0 if it is unreadable.
int frames_of(const Utterance& utterance, const FeatureExtractor& features);

// The matrix of a ready utterance. Throws if it is damaged, or has changed its size since it was probed.
std::vector<float> read_ready_features(const Utterance& utterance);

// Skips the utterances that cannot be read. Finished matrices are left out. The bits do not depend on `threads`. Of a
// large corpus in shards it reads only about 100,000 utterances, spread evenly.
Cmvn measure_cmvn(Corpus& corpus, const FeatureExtractor& features, int threads);
// Kaldi's global cmvn.ark, which must be of this width.
Cmvn read_cmvn(const std::string& path, int width);

}  // namespace ds::data
