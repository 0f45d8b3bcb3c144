// The recordings that dsengine-data align is given, each with its text.
#pragma once

#include <string>
#include <vector>

#include "data/audio/audio_source.h"
#include "data/manifests/manifest.h"
#include "engine/infer/rough_text.h"

namespace ds::cli {

struct LongRecording {
  std::string audio, channel;
  std::vector<data::ManifestRow> parts;    // of its text, in the order of their times
  std::string problem;                     // why it cannot be used
  int channel_number = data::kAudibleMix;  // once the audio has been opened

  // Throws if a part cannot be read, or there are no words.
  RoughText text() const;
};

// `operands` are a recording and its text, or else any number of manifests, folders and timed transcripts. The rows
// that name one recording and channel become one.
std::vector<LongRecording> long_recordings_in(const std::vector<std::string>& operands);

}  // namespace ds::cli
