#include "engine/infer/options/diarize_options.h"

namespace ds {

void DiarizeOptions::describe(OptionList& list) {
  list.add("threshold", threshold, "A speaker is talking where their probability is above this").within(0, 1);
  list.add("median", median, "Odd number of frames over which a majority decides; 1 is no smoothing").within(1, 9999);
  list.add("chunk-size", chunk_size, "Output frames of a recording that the network hears at once").within(1, 100000);
  list.add("link-speakers", link_speakers, "Keep each speaker's label from one chunk to the next");
  list.add("trace-frames", trace_frames, "Past frames of each speaker that are replayed with a chunk to link them")
      .within(1, 10000)
      .only_with("--link-speakers", [this] { return link_speakers; });
  list.add("attractor-threshold", attractor_threshold, "An EDA model counts speakers who are at least this probable")
      .within(0, 1);
  list.add("discount-silence", discount_silence, "Normalise a recording's features without counting its long silences");
}

void DiarizeOptions::validate() const {
  if (median % 2 == 0) fail<UsageError>("--median is {}, but it must be odd: try {}", median, median + 1);
}

}  // namespace ds
