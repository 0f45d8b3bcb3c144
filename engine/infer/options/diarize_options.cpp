#include "engine/infer/options/diarize_options.h"

namespace ds {

void ChunkOptions::describe(OptionList& list) {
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

void ChunkOptions::validate() const {
  if (median % 2 == 0) fail<UsageError>("--median is {}, but it must be odd: try {}", median, median + 1);
}

void ClusterOptions::describe(OptionList& list) {
  list.add("cluster-threshold", threshold,
           "Voices nearer than this are one speaker's; lower it a little if two people are merged")
      .within(0, 2);
  list.add("min-speakers", min_speakers, "The fewest speakers that a recording has").within(1, 1000);
  list.add("max-speakers", max_speakers, "The most; 0 is no limit").within(0, 1000);
  list.add("voice-threshold", voice_threshold, "A speaker gets the name of a known voice that is nearer than this")
      .within(0, 2);
}

void ClusterOptions::validate() const {
  if (max_speakers > 0 && min_speakers > max_speakers)
    fail<UsageError>("--min-speakers {} is above --max-speakers {}", min_speakers, max_speakers);
}

void DiarizeOptions::describe(OptionList& list) {
  list.add("voices", voices, "A folder with NAME.wav for each known person, whose turns then carry that name");
  describe_stored(list);
  list.at("voice-threshold").only_with("--voices", [this] { return !voices.empty(); });
}

void DiarizeOptions::describe_stored(OptionList& list) {
  clusters.describe(list);
  chunks.describe(list);
}

}  // namespace ds
