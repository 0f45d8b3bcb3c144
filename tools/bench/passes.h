// Timed passes over the audio files of a manifest. Each returns a line of JSON.
#pragma once

#include <string>

#include "engine/model/model.h"

namespace ds::cli {

struct Passes {
  std::string manifest;
  int warmup, steps;
};

// To features, on one thread.
std::string time_front_end(const Passes& passes, const data::FeatureOptions& options);
// To timed words, one file at a time, as dsengine-transcribe does by default.
std::string time_transcription(const Passes& passes, Stream& stream, const Model& model, int threads);

}  // namespace ds::cli
