// What a corpus holds, for dsengine-data check.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "data/corpus/channel_notes.h"
#include "data/corpus/corpus.h"
#include "data/corpus/shared_audio.h"

namespace ds::data {

struct Survey {
  struct Character {
    int64_t count = 0;
    int64_t first_index = 0;  // of the first utterance that has it
  };
  struct Durations {
    double shortest = 0, median = 0, percentile_95 = 0, longest = 0;
  };

  // With `decodes`, it reads every sample and matrix, on `threads` threads, and skips the rows that are damaged.
  Survey(Corpus rows, bool decodes, int threads);

  // find_shared_audio(), and also rows that decode to the same samples, wherever their files are.
  std::vector<SharedAudio> shared_with(const Survey& other) const;

  Corpus corpus;
  Durations durations;
  std::map<int, int64_t> sample_rates, channels, feature_widths;  // the utterances that have each
  std::map<char32_t, Character> alphabet;
  int64_t speakers = 0, empty_transcripts = 0;
  std::vector<int64_t> silent;  // utterances whose every sample is zero; with a transcript they are bad rows instead
  std::optional<ChannelNotes> channel_notes;  // if it decodes

 private:
  void decode(int threads);
  void count();

  std::vector<uint64_t> hashes_;  // of each utterance's values; 0 if they are all zero
};

}  // namespace ds::data
