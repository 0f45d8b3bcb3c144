// dsengine-bench --mode features: from audio files to normalised features, on one thread.
#pragma once

#include <string>
#include <vector>

#include "data/features/feature_options.h"

namespace ds::cli {

struct FrontEndTimes {
  double audio_seconds = 0;
  int64_t values = 0;           // of all the features
  std::vector<double> seconds;  // of each pass over the manifest
};

FrontEndTimes time_front_end(const std::string& manifest, const data::FeatureOptions& options, int passes);

}  // namespace ds::cli
