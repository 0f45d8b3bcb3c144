#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/options.h"

namespace ds {

namespace clustering {
struct KnownVoice;
}

// For EEND, which hears a chunk at a time. Its model file carries these as its defaults.
struct ChunkOptions {
  double threshold = 0.5;
  int median = 1;
  int chunk_size = 500;  // training sets this to the length of its own chunks
  bool link_speakers = true;
  int trace_frames = 100;
  double attractor_threshold = 0.5;
  bool discount_silence = true;

  void describe(OptionList& list);
  // Throws UsageError for a value that the bounds of its option let through.
  void validate() const;
};

// The same for a diarizer that clusters.
struct ClusterOptions {
  double threshold = 0.72;
  int min_speakers = 1, max_speakers = 0;
  double voice_threshold = 0.4;

  void describe(OptionList& list);
  void validate() const;
};

// For a diarizer of either kind.
struct DiarizeOptions {
  ChunkOptions chunks;
  ClusterOptions clusters;
  std::string voices;
  std::shared_ptr<const std::vector<clustering::KnownVoice>> enrolled;  // see enrol_voices()

  void describe(OptionList& list);
  // Only those that a model file can carry.
  void describe_stored(OptionList& list);
};

}  // namespace ds
