// What a diarizer is trained on: stretches of conversation, with a mask of speakers for each frame.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "data/batching/batch.h"
#include "data/diarization/conversations.h"

namespace ds::data {

// For `count` frames from `first` on. Bit k stands for the kth speaker by name, of at most kMostMaskSpeakers. A turn's
// ends are rounded to the features' stride, halves to even, and the frames are then subsampled as the features are.
std::vector<int32_t> masks_of(std::span<const Turn> turns, const FeatureOptions& features, int64_t first, int count);

// It never changes, so threads may share it.
class Chunks {
 public:
  virtual ~Chunks() = default;

  // An item for each chunk, and what was skipped on the way to them.
  const Corpus& items() const { return items_; }
  ItemSizes sizes(std::span<const int64_t> indices) const;
  // Features, each from its chunk's samples alone, and targets. Only mixtures depend on `epoch`.
  Batch load(std::span<const int64_t> indices, RandomKey epoch) const;
  // Of the same size, with no audio read and so many speakers talking throughout.
  Batch blank(std::span<const int64_t> indices, int speakers) const;

 protected:
  struct Chunk {
    std::vector<float> samples;
    std::vector<int32_t> masks;
    std::vector<std::string> warnings;
  };

  explicit Chunks(FeatureExtractor features) : features_(std::move(features)), items_(options().sample_rate) {}

  virtual Chunk read(const Utterance& item, RandomKey epoch) const = 0;
  virtual int label_frames(int64_t samples) const { return features_.frames(samples); }
  const FeatureOptions& options() const { return features_.options(); }
  int64_t frame_samples() const { return int64_t{options().stride_samples()} * options().subsampling; }

  FeatureExtractor features_;
  Corpus items_;
};

// Cuts each recording, or each of its spans, into chunks of `frames`. What is left is a chunk too if it has
// `least_frames`.
class RecordedChunks final : public Chunks {
 public:
  RecordedChunks(Conversations conversations, FeatureExtractor features, int frames, int least_frames);

 private:
  struct Place {
    int64_t recording = 0, first_frame = 0;
  };

  Chunk read(const Utterance& item, RandomKey epoch) const override;
  void add(const Utterance& item, Place place, const std::string& problem = {});

  Conversations conversations_;
  std::vector<Place> places_;  // by the item's position
};

}  // namespace ds::data
