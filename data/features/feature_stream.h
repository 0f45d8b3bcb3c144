#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "data/audio/silence.h"
#include "data/features/feature_extractor.h"

namespace ds::data {

// The features of a recording of any length, a block at a time. They have the bits that the extractor gives for the
// whole of it, so a normalisation by the recording's own statistics first reads the file once or twice.
class FeatureStream {
 public:
  // This and read() throw as AudioStream does. The statistics leave out the ranges of `uncounted`, which are in order.
  FeatureStream(const FeatureExtractor& features, const AudioSource& source, std::vector<SampleRange> uncounted = {});
  ~FeatureStream();

  // Of the whole recording. Samples are counted at the features' rate.
  int64_t samples() const;
  int64_t frames() const;

  // The next [count, width] features; fewer at the end, and then none.
  std::vector<float> read(int64_t count);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ds::data
