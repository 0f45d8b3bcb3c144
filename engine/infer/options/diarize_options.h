#pragma once

#include "common/options.h"

namespace ds {

// A model file carries these as its defaults.
struct DiarizeOptions {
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

}  // namespace ds
