// dsengine-bench --mode features: from audio files to normalised features, on one thread.
#pragma once

#include <string>

#include "data/features/feature_options.h"

namespace ds::cli {

// A step is a pass over the manifest. Returns a line of JSON.
std::string time_front_end(const std::string& manifest, const data::FeatureOptions& options, int warmup, int steps);

}  // namespace ds::cli
