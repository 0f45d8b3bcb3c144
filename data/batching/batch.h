#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "common/random.h"
#include "data/augmentation/augmenter.h"
#include "data/batching/feature_cache.h"
#include "data/batching/screening.h"

namespace ds::data {

// The utterances that loaded, in the order of the plan. There may be none.
struct Batch {
  std::vector<int64_t> indices;  // into the corpus
  std::vector<int> frames;
  std::vector<float> features;      // [sum of frames, width]
  std::vector<int> targets;         // label ids, one utterance after another; empty without labels
  std::vector<int> target_lengths;  // empty without labels
  double audio_seconds = 0;         // before any change of speed

  std::vector<Skipped> failed;
  // Utterances used at their own speed, because they did not fit their transcripts once it was changed.
  std::vector<int64_t> speed_unchanged;
  // One sentence each, naming the utterance; digital silence, for one.
  std::vector<std::string> warnings;

  void add_target(std::span<const int> target) {
    targets.insert(targets.end(), target.begin(), target.end());
    target_lengths.push_back(static_cast<int>(target.size()));
  }
};

// Makes the batch of some items of a corpus. It is called from several threads at once.
using LoadBatch = std::function<Batch(std::span<const int64_t> indices)>;

// What a recogniser's batches are made from. It refers to its parts, which must outlive it.
struct BatchSource {
  const Corpus& corpus;
  const FeatureExtractor& features;
  // For training. Evaluation leaves these out, so that it gets every clip whatever its transcript.
  const Labels* labels = nullptr;
  Fits fits;  // needs labels
  const Augmenter* augmenter = nullptr;
  RandomKey key{0};               // such as seed / "augment" / epoch; each utterance's index is added to it
  FeatureCache* cache = nullptr;  // for this corpus, these features and this augmenter alone

  Batch operator()(std::span<const int64_t> indices) const;
};

// An utterance's features depend on its index and the source, and not on the rest of the batch.
Batch load_batch(const BatchSource& source, std::span<const int64_t> indices);

}  // namespace ds::data
