// Where a recording can be cut between two words. A recogniser times words roughly, so the sound decides.
#pragma once

#include <vector>

#include "data/audio/audio_source.h"

namespace ds::data {

// In seconds.
struct WordTime {
  double start = 0, end = 0;

  double middle() const { return (start + end) / 2; }
};

struct WordGap {
  double end = 0, start = 0;  // of a piece that ends here, and of one that starts here; the end is never the later
  double pause = 0;           // 0 if the words run into each other
  double sound = 0;           // seconds in it that are neither a pause nor one of the words
};

// It keeps 4 bytes for each 10 ms, and the pauses.
class WordGaps {
 public:
  // Reads the whole recording, and throws as AudioStream does.
  WordGaps(const AudioSource& source, int sample_rate);

  double seconds() const { return seconds_; }
  // One more than there are words: the gap before each, and that after the last. `words` are in order.
  std::vector<WordGap> around(std::vector<WordTime> words) const;

 private:
  void move_out_of_pauses(std::vector<WordTime>& words) const;
  WordGap between(const WordTime& left, const WordTime& right) const;
  double quietest(double from, double to) const;

  double seconds_ = 0, hop_seconds_ = 0;
  std::vector<float> powers_;  // of each hop
  std::vector<WordTime> pauses_;
};

}  // namespace ds::data
