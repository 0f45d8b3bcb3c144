#pragma once

#include <cstdint>
#include <vector>

#include "data/features/feature_options.h"

namespace ds::data {

// FeatureExtractor::finish() for raw frames that come a few at a time. Where they are cut changes no bit.
class Finisher {
 public:
  // Replays and throws as FrontEnd::scale does.
  Finisher(const FeatureOptions& options, int raw_width, const Replay& replay);

  // The raw frames on each side that a finished one depends on.
  int margin() const { return margin_; }

  // Takes the next [frames, raw_width], and returns the frames that are finished by them. `last` finishes all.
  std::vector<float> push(std::vector<float> raw, bool last);

 private:
  int width_, context_, step_;
  bool deltas_;
  int margin_;
  Scale scale_;
  std::vector<float> held_;  // scaled frames, from first_ on
  int64_t first_ = 0;
  int64_t next_ = 0;  // the raw frame in the middle of the next finished one
};

}  // namespace ds::data
